package do

import (
	"context"

	"github.com/dogen/dogen/runtime/internal/inprocess"
)

// InProcess returns a transport straight to a dispatcher. Calls are encoded,
// claimed and retried just as over a network.
func InProcess(d *Dispatcher, opts ...TransportOption) *Transport {
	return NewTransport(inProcess{d}, opts...)
}

type inProcess struct{ dispatcher *Dispatcher }

func (s inProcess) Send(ctx context.Context, a *Attempt) (*Reply, error) {
	return inprocess.Serve(ctx, a, s.dispatcher.Serve)
}
