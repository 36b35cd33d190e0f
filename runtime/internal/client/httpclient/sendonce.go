package httpclient

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/client"
)

// sendOnce sends a plain request, and keeps net/http from sending it again. The
// attemptTimeout covers the wait for the response's headers, not its body.
func (f *fetch) sendOnce(r *http.Request, trip *trip) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	if limit := f.policy.AttemptTimeout; limit > 0 {
		defer time.AfterFunc(limit, func() { cancel(client.AttemptTimedOut(f.policy)) }).Stop()
	}
	// net/http never sends a request again that has a body and no GetBody. An empty body
	// would go out chunked, which routers take for one that they must decode.
	if !hasBody(r) {
		ctx = refuseResend(ctx, cancel)
	}
	traced, err := trip.begin(ctx, f.peers.get(f.next, r.URL))
	if err != nil {
		if cancel(nil); r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	response, err := f.next.RoundTrip(r.WithContext(traced))
	if err != nil {
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		cancel(nil)
		return nil, trip.failed(err)
	}
	trip.answered()
	cancelWithBody(response, cancel)
	return response, nil
}

// forward sends another caller's attempt as it is, and once.
func (rt *roundTripper) forward(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	if !hasBody(r) {
		ctx = refuseResend(ctx, cancel)
	}
	once := r.WithContext(ctx)
	once.GetBody = nil
	response, err := rt.next.RoundTrip(once)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	response.Request = r
	cancelWithBody(response, cancel)
	return response, nil
}

func cancelWithBody(response *http.Response, cancel context.CancelCauseFunc) {
	body := cancelOnClose{response.Body, cancel}
	if conn, ok := response.Body.(io.Writer); ok { // after 101 Switching Protocols
		response.Body = struct {
			io.ReadCloser
			io.Writer
		}{body, conn}
	} else if response.Body != nil {
		response.Body = body
	}
}

var errResend = errors.New("the connection broke after the request was written")

// refuseResend cancels a request that net/http has written and is about to send
// again. HTTP/2 then stops by itself. HTTP/1 would still write to the connection,
// which is this request's alone, so that is closed.
//
// net/http does not say why it sends again. But it keeps to an HTTP/2 connection only
// after REFUSED_STREAM, which proves that the request was not processed.
func refuseResend(ctx context.Context, cancel context.CancelCauseFunc) context.Context {
	var written, multiplexed atomic.Bool
	var first atomic.Pointer[net.Conn]
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaderField: func(name string, _ []string) {
			written.Store(true)
			if name == ":method" {
				multiplexed.Store(true)
			}
		},
		GetConn: func(string) {
			if written.Load() && !multiplexed.Load() {
				cancel(errResend)
			}
		},
		GotConn: func(info httptrace.GotConnInfo) {
			switch used := first.Load(); {
			case !written.Load():
				first.Store(&info.Conn)
			case multiplexed.Load() && used != nil && sameConn(*used, info.Conn):
				cancel(callerr.NotSent(errUnprocessed))
			default:
				cancel(errResend)
				secure, ok := info.Conn.(*tls.Conn)
				if !multiplexed.Load() || ok && secure.ConnectionState().NegotiatedProtocol != "h2" {
					info.Conn.Close()
				}
			}
		},
	})
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b cancelOnClose) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
