package orchestrators

import (
	"context"
	"io"
	"iter"

	"github.com/dogen/dogen/runtime/flow"
)

//do:retry
type files interface { // want files:"service"
	//do:retry replay=result
	Upload(ctx context.Context, body io.Reader) (int64, error)
	//do:retryable
	Watch(ctx context.Context) (iter.Seq2[int, error], error)
}

//do:orchestrator
func streams(ctx context.Context, f files) {
	f.Upload(ctx, nil) // want `^orchestrator streams calls orchestrators.files.Upload, which has a stream`
	f.Watch(ctx)       // want `inside flow.Step$`
	flow.Step(ctx, "upload", func(ctx context.Context) (int64, error) { return f.Upload(ctx, nil) })
}
