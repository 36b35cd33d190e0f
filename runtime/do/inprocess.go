package do

import (
	"context"
	"net/http"

	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/client/httpclient"
	"github.com/dogen/dogen/runtime/internal/inprocess"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server/dispatch"
)

// InProcess returns a transport straight to a dispatcher. Calls are encoded,
// claimed and retried just as over a network.
func InProcess(d *Dispatcher, opts ...TransportOption) *Transport {
	t := newTransport(inProcess{(*dispatch.Dispatcher)(d)}, opts)
	(*client.Transport)(t).CarryStreams(httpclient.StreamsOver(inprocess.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		return inprocess.RoundTrip(d, r)
	})))
	return t
}

type inProcess struct{ dispatcher *dispatch.Dispatcher }

func (s inProcess) Send(ctx context.Context, a message.Attempt) (message.Reply, error) {
	return inprocess.Serve(ctx, a, s.dispatcher.Serve)
}
