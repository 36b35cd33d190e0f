package runs

import (
	"context"
	"time"

	"github.com/dogen/dogen/runtime/flow"
)

type (
	money   struct{ cents int }
	secret  struct{ key string }
	handle  struct{ fd int }
	receipt struct {
		At   time.Time
		note string
	}
)

//do:orchestrator
func stored(ctx context.Context, in money) (*receipt, error) { // want `^orchestrator stored: input: it holds a money, of which JSON would send nothing.*\(and in 1 more place\)$` `^orchestrator stored: result: receipt.note will not be sent`
	flow.Step(ctx, "", func(context.Context) (secret, error) { return secret{}, nil }) // want `^the step's result: it holds a secret`

	flow.Step(ctx, "", func(context.Context) (time.Time, error) { return time.Time{}, nil })
	flow.All(ctx, func(context.Context) (chan int, error) { return nil, nil }) // a branch's result is not stored
	return nil, nil
}

var (
	_ = flow.Register(nil, "", stored)
	_ = flow.Register(nil, "", func(context.Context, handle) (int, error) { return 0, nil }) // want `^flow.Register: it holds a handle`
)
