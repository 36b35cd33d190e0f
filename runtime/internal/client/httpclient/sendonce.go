package httpclient

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/httpwire"
)

// sendOnce sends a plain request, and keeps net/http from sending it again. The
// attemptTimeout covers the wait for the response's headers, not its body.
func (f *fetch) sendOnce(r *http.Request, trip *trip) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	if limit := f.policy.AttemptTimeout; limit > 0 {
		defer time.AfterFunc(limit, func() { cancel(client.AttemptTimedOut(f.policy)) }).Stop()
	}
	// A request with a body and no GetBody is never sent again. An empty body will
	// do, but some servers refuse a GET that has one.
	if !hasBody(r) {
		if httpwire.IsSafe(r.Method) {
			ctx = refuseResend(ctx, cancel)
		} else {
			r.Body = io.NopCloser(strings.NewReader(""))
		}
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
	body := cancelOnClose{response.Body, cancel}
	if conn, ok := response.Body.(io.Writer); ok { // after 101 Switching Protocols
		response.Body = struct {
			io.ReadCloser
			io.Writer
		}{body, conn}
	} else if response.Body != nil {
		response.Body = body
	}
	return response, nil
}

var errResend = errors.New("the connection broke after the request was written")

// refuseResend cancels a request that net/http has written and is about to send
// again. HTTP/2 then stops by itself. HTTP/1 would still write to an idle
// connection, which is this request's alone, so that is closed.
func refuseResend(ctx context.Context, cancel context.CancelCauseFunc) context.Context {
	var written, multiplexed atomic.Bool
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaderField: func(name string, _ []string) {
			written.Store(true)
			if name == ":method" {
				multiplexed.Store(true)
			}
		},
		GetConn: func(string) {
			if written.Load() {
				cancel(errResend)
			}
		},
		GotConn: func(info httptrace.GotConnInfo) {
			if written.Load() {
				if cancel(errResend); !multiplexed.Load() {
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
