package middleware

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/httpwire"
)

// A recorder passes a handler's response on as it is written, and keeps a copy if the
// outcome is to be stored. For a transactional handler it holds the response back.
//
// It has the optional methods of net/http's writers, which routers assert unchecked.
type recorder struct {
	w         http.ResponseWriter
	conn      context.Context // the request's own
	before    http.Header     // what outer handlers had set; they set it again for a replay
	hold      bool            // nothing is passed on
	streaming bool            // the handler is told when the caller leaves
	room      int             // for the body
	maxStored int
	wrote     chan struct{} // set if the response is late, and so is read by another goroutine

	mu         sync.Mutex
	keep       bool
	beganAlive bool
	status     int
	header     http.Header
	body       []byte
	gone       chan bool
}

var (
	errHeld     = errors.New("the response of a transactional handler is held until its commit")
	errTooLarge = errors.New("the response of a transactional handler is over do.MaxReplyBytes")
)

func (r *recorder) Header() http.Header { return r.w.Header() }

// Unwrap lets [http.ResponseController] set deadlines.
func (r *recorder) Unwrap() http.ResponseWriter { return r.w }

func (r *recorder) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		r.record(status, nil)
	}
	if !r.hold {
		r.w.WriteHeader(status)
	}
}

// mark tells clients that the response is the handler's own.
func (r *recorder) mark() { r.w.Header()[wire.HeaderHandler] = httpwire.ValueOne }

// record notes the start of the final response, once, and more of its body. It
// reports whether the whole response is still kept.
func (r *recorder) record(status int, p []byte) (kept bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.status == 0 {
		r.status, r.beganAlive, r.keep = status, r.conn.Err() == nil, r.keep && status >= http.StatusOK
		if r.mark(); r.keep {
			r.header = changes(r.before, r.w.Header())
		}
	}
	if r.keep = r.keep && len(r.body)+len(p) <= r.room; r.keep {
		r.body = append(r.body, p...)
	} else {
		r.body = nil
		if r.conn.Err() != nil {
			notify(r.gone, true)
		}
	}
	notify(r.wrote, struct{}{})
	return r.keep
}

func notify[T any](c chan T, value T) {
	select {
	case c <- value:
	default:
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	kept := r.record(http.StatusOK, p)
	switch {
	case r.hold && kept:
		return len(p), nil
	case r.hold:
		return 0, errTooLarge
	}
	n, err := r.w.Write(p)
	if kept && !r.streaming && !errors.Is(err, http.ErrBodyNotAllowed) && !errors.Is(err, http.ErrContentLength) {
		return len(p), nil // if the caller has left, its retry still needs the whole response
	}
	return n, err
}

func (r *recorder) WriteString(s string) (int, error) { return r.Write([]byte(s)) }

func (r *recorder) ReadFrom(from io.Reader) (int64, error) {
	return io.Copy(struct{ io.Writer }{r}, from)
}

func (r *recorder) Flush() { _ = r.FlushError() } // the interface has no place for an error

func (r *recorder) FlushError() error {
	kept := r.record(http.StatusOK, nil)
	r.mu.Lock()
	if kept && r.header[flushedAt] == nil {
		r.header[flushedAt] = []string{strconv.Itoa(len(r.body))}
	}
	r.mu.Unlock()
	if r.hold {
		return nil
	}
	err := http.NewResponseController(r.w).Flush()
	if kept && !r.streaming {
		return nil // as in Write
	}
	return err
}

func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if r.hold {
		return nil, nil, errHeld
	}
	conn, buffer, err := http.NewResponseController(r.w).Hijack()
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.status, r.keep = http.StatusSwitchingProtocols, false
	}
	return conn, buffer, err
}

func (r *recorder) Push(target string, opts *http.PushOptions) error {
	if pusher, ok := r.w.(http.Pusher); ok && !r.hold {
		return pusher.Push(target, opts)
	}
	return http.ErrNotSupported
}

// CloseNotify is silent while the response is being kept, since a handler that stopped
// early would leave half a response to be replayed as a whole one.
func (r *recorder) CloseNotify() <-chan bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.gone == nil {
		r.gone = make(chan bool, 1)
		context.AfterFunc(r.conn, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.streaming || !r.keep {
				notify(r.gone, true)
			}
		})
	}
	return r.gone
}

// resetHeader takes back the headers of a handler whose response has not been passed on.
func (r *recorder) resetHeader() {
	clear(r.w.Header())
	maps.Copy(r.w.Header(), r.before)
}

// end completes the response once the handler is done.
func (r *recorder) end() {
	if r.record(http.StatusOK, nil) {
		addTrailers(r.header, r.w.Header())
	}
}

// stored returns what a replay gets.
func (r *recorder) stored() wire.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	header, size := storable(r.header)
	if !r.keep || size+len(r.body) > r.maxStored {
		return wire.Outcome{}
	}
	return wire.Outcome{Status: r.status, Header: header, Body: r.body}
}

// release passes on a response that was held.
func (r *recorder) release() {
	r.resetHeader()
	writeResponse(r.w, &wire.Outcome{Status: r.status, Header: r.header, Body: r.body})
}
