package runs

import (
	"context"

	"github.com/dogen/dogen/runtime/flow"
)

type verdict struct{ yes bool }

var shipping *flow.Orchestrator[string, string]

//do:orchestrator
func signalled(ctx context.Context, id string) (string, error) {
	flow.Wait[verdict](ctx, "")                 // want `^flow.Wait: it holds a verdict`
	flow.Wait[string](context.Background(), "") // want `flow.Wait`
	flow.First(ctx, func(context.Context) (string, error) {
		return flow.Wait[string](ctx, "") // want `branch`
	})
	shipping.Call(context.Background(), id, "") // want `Call`
	return shipping.Call(ctx, id, "")
}
