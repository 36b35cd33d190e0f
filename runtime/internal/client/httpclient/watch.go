package httpclient

import (
	"context"
	"errors"
	"net/http/httptrace"
	"regexp"
	"sync/atomic"

	"github.com/dogen/dogen/runtime/internal/callerr"
)

// A connWatch follows one request through net/http, to learn which connection it
// took and whether it was sent.
type connWatch struct {
	trace  httptrace.ClientTrace
	sought atomic.Bool
	got    atomic.Pointer[httptrace.GotConnInfo]
}

func (w *connWatch) attach(ctx context.Context) context.Context {
	w.trace.GetConn = func(string) { w.sought.Store(true) }
	w.trace.GotConn = func(info httptrace.GotConnInfo) { w.got.Store(&info) }
	return httptrace.WithClientTrace(ctx, &w.trace)
}

// mark marks the request's error as not sent if there is proof: net/http looked for
// a connection and never had one, or the server said that it ignored the request.
func (w *connWatch) mark(err error) error {
	if w.got.Load() == nil && w.sought.Load() {
		return callerr.NotSent(err)
	}
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		if unprocessed.MatchString(cause.Error()) {
			return callerr.NotSent(errUnprocessed)
		}
	}
	return err
}

// errUnprocessed stands for net/http's own words, whose advice to define GetBody is wrong here.
var errUnprocessed = errors.New("the HTTP/2 server turned the request away unprocessed (GOAWAY or REFUSED_STREAM)")

// unprocessed matches the errors of a request with a body and no GetBody that no
// server has processed (RFC 9113, section 8.7). In order:
//
//   - its stream was above the last one that a GOAWAY accepted, or was refused;
//   - the same for the first stream, if the GOAWAY has an error code;
//   - the connection took no more streams by the time that the request's turn came.
//
// net/http gives them no type. It treats PROTOCOL_ERROR alike, which proves nothing.
// If it rewords them, calls are in doubt that need not be, and a test fails.
var unprocessed = regexp.MustCompile(`^(` +
	`http2: Transport: cannot retry err \[(http2: Transport received Server's graceful shutdown GOAWAY|stream error: stream ID \d+; REFUSED_STREAM; received from peer)\] .*|` +
	`http2: Transport received GOAWAY from server ErrCode:\w+|` +
	`net/http: cannot rewind body after connection loss` +
	`)$`)
