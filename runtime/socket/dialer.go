package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/client"
)

const dialTimeout = 15 * time.Second

// A Dialer holds the settings of a client's connections. Its zero value is what
// [NewTransport] uses.
type Dialer struct {
	// HTTPClient makes the handshakes, for TLS settings, a proxy or a cookie jar.
	// No redirect is followed.
	HTTPClient *http.Client

	// Headers sets headers on each handshake, for a proxy or middleware that
	// wants a token. The dispatcher sees them on every call of that connection,
	// in place of any of the same name from [do.WithHeaders]. An error fails
	// the dial, and the calls that waited for it are retried.
	Headers func(ctx context.Context, h http.Header) error

	// PingInterval is how long the server may be silent before it is pinged.
	// After three such intervals the connection counts as broken. Zero means 5s.
	PingInterval time.Duration
}

// NewTransport returns a transport to the [Handler] mounted under a base URL,
// whose scheme is http, https, ws or wss. It keeps one connection for each
// service, made by the first call that needs it. If the URL or an option is
// wrong, every call fails unsent and says so.
//
// A call with a stream goes to the same URL as a plain HTTP request.
//
// Closing the transport closes each connection once its calls have ended.
func NewTransport(baseURL string, opts ...do.TransportOption) *do.Transport {
	return Dialer{}.NewTransport(baseURL, opts...)
}

// NewTransport is like the function [NewTransport], with d's settings.
func (d Dialer) NewTransport(baseURL string, opts ...do.TransportOption) *do.Transport {
	base, err := url.Parse(baseURL)
	switch {
	case err != nil || base.Host == "" || !isWebScheme(base.Scheme):
		return newTransport(nil, opts, errors.New("the URL given to socket.NewTransport is not of the form http://host:port/base or https://host/base"))
	case d.PingInterval < 0:
		return newTransport(nil, opts, errors.New("the PingInterval of a socket.Dialer must not be negative"))
	}
	streams, err := newStreamSender(*base, d)
	direct := http.Client{Transport: &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DialContext:       (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		DisableKeepAlives: true, // after a refusal, the next handshake should reach another replica
	}}
	if d.HTTPClient != nil {
		direct = *d.HTTPClient
	}
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	d.HTTPClient, d.PingInterval = &direct, cmp.Or(d.PingInterval, defaultPingInterval)
	t := newTransport(&sender{dialer: d, base: base, routes: map[string]*route{}, streams: streams}, opts, err)
	return (*do.Transport)((*client.Transport)(t).CarryStreams(streams))
}

// newTransport is [do.NewTransport] for a sender that speaks the runtime's own messages.
// If err is set, every call fails unsent with it.
func newTransport(s client.Sender, opts []do.TransportOption, err error) *do.Transport {
	config := (*client.Transport)(do.NewTransport(nil, opts...)).Config()
	config.Check(err)
	return (*do.Transport)(client.NewTransport(s, *config))
}

func isWebScheme(scheme string) bool {
	return scheme == "http" || scheme == "https" || scheme == "ws" || scheme == "wss"
}

// dial makes one handshake.
func (d *Dialer) dial(ctx context.Context, target string, declared headerNames, below *tap) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	header := http.Header{}
	if d.Headers != nil {
		if err := d.Headers(ctx, header); err != nil {
			return nil, hookError{err}
		}
	}
	declared.addTo(header)
	options := &websocket.DialOptions{HTTPClient: below.insertInto(d.HTTPClient), HTTPHeader: header, Subprotocols: []string{protocol}}
	ws, response, err := websocket.Dial(ctx, target, options) //nolint:bodyclose // Dial does
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapped.Err // the URL may hold a secret
	}
	switch {
	case response != nil && response.StatusCode != http.StatusSwitchingProtocols:
		return nil, &handshakeError{status: response.StatusCode, after: wire.RetryAfter(response.Header)}
	case err != nil:
		return nil, err
	case !strings.EqualFold(ws.Subprotocol(), protocol):
		_ = ws.CloseNow()
		return nil, errors.New("the server accepted a WebSocket, and does not speak " + protocol)
	}
	return ws, nil
}

// A hookError keeps what user code wrote out of logs, which print an error's text.
type hookError struct{ err error }

func (e hookError) Error() string { return "the Headers hook of the socket.Dialer failed" }
func (e hookError) Unwrap() error { return e.err }

// A handshakeError is an HTTP response to the handshake. No call was in that request,
// so whoever wrote the response, nothing ran.
type handshakeError struct {
	status int
	after  time.Duration
}

func (r *handshakeError) Error() string {
	text := fmt.Sprintf("the WebSocket handshake got HTTP status %d", r.status)
	switch r.status {
	case http.StatusMethodNotAllowed:
		return text + "; is the dispatcher wrapped in socket.NewHandler?"
	case http.StatusUpgradeRequired:
		return text + "; does each proxy pass on the Upgrade and Connection headers?"
	}
	return text
}

// mark tells the stub what the status asks of it: not to retry, or to wait first.
func (r *handshakeError) mark() error {
	var err error = r
	if r.after > 0 {
		err = do.TryAgain(err, r.after)
	}
	switch r.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return do.Refused(err)
	case http.StatusTooManyRequests:
		return do.Refused(fmt.Errorf("%w: %w", do.ErrOverloaded, err))
	}
	return do.NotSent(err)
}
