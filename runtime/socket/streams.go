package socket

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/client/httpclient"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// streamSender sends calls with streams as HTTP requests. On the WebSocket, a slow
// reader of one would hold up all other calls.
type streamSender struct {
	httpclient.Sender
	headers func(context.Context, http.Header) error
}

func newStreamSender(base url.URL, d Dialer) (streamSender, error) {
	base.Scheme = strings.Replace(base.Scheme, "ws", "http", 1)
	s, err := httpclient.NewSender(base.String(), d.HTTPClient)
	return streamSender{s, d.Headers}, err
}

func (s streamSender) SendStream(ctx context.Context, a message.Attempt, upload io.ReadCloser, wantStream bool) (message.Reply, io.ReadCloser, error) {
	if s.headers != nil {
		handshake, header := http.Header{}, http.Header{}
		if err := cmp.Or(s.headers(ctx, handshake), httpwire.CheckHeader(handshake)); err != nil {
			return message.Reply{}, nil, do.NotSent(hookError{err})
		}
		maps.Copy(header, a.Header)
		maps.Copy(header, handshake)
		a.Header = header
	}
	return s.Sender.SendStream(ctx, a, upload, wantStream)
}
