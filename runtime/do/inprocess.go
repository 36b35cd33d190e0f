package do

import (
	"context"

	"github.com/dogen/dogen/runtime/internal/inprocess"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server/dispatch"
)

// InProcess returns a transport straight to a dispatcher. Calls are encoded,
// claimed and retried just as over a network.
func InProcess(d *Dispatcher, opts ...TransportOption) *Transport {
	return newTransport(inProcess{(*dispatch.Dispatcher)(d)}, opts)
}

type inProcess struct{ dispatcher *dispatch.Dispatcher }

func (s inProcess) Send(ctx context.Context, a message.Attempt) (message.Reply, error) {
	return inprocess.Serve(ctx, a, s.dispatcher.Serve)
}
