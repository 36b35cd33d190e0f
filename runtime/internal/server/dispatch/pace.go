package dispatch

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// lastWrite is how long a caller gets to take the last frame of a stream that was ended.
const lastWrite = time.Second

// A pace sets the deadlines of a stream's connection. The server's ReadTimeout and
// WriteTimeout would bound the whole stream, so it applies them to each read and write.
//
// A middleware's ResponseWriter may have no deadlines. Those errors are ignored, and a read
// or write then waits for the caller.
type pace struct {
	control     *http.ResponseController
	read, write time.Duration // zero for no limit

	mu      sync.Mutex
	hurried bool
}

func newPace(w http.ResponseWriter, r *http.Request) *pace {
	p := &pace{control: http.NewResponseController(w)}
	// In process, a server in the context is that of the caller's own request.
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && r.RemoteAddr != "" {
		p.read, p.write = server.ReadTimeout, server.WriteTimeout
	}
	p.writing(false)
	return p
}

func deadline(waiting bool, limit time.Duration) time.Time {
	if waiting {
		return time.Now().Add(limit)
	}
	return time.Time{}
}

// reading says that a read begins or has ended.
func (p *pace) reading(begins bool) {
	if p.read > 0 {
		_ = p.control.SetReadDeadline(deadline(begins, p.read))
	}
}

// stopReading makes the read that is waiting fail.
func (p *pace) stopReading() { _ = p.control.SetReadDeadline(time.Now()) }

// writing says that a write begins or has ended.
func (p *pace) writing(begins bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.write > 0 && !p.hurried {
		_ = p.control.SetWriteDeadline(deadline(begins, p.write))
	}
}

// hurryAfter keeps a caller that has stopped reading from holding up a stream whose ctx has ended.
func (p *pace) hurryAfter(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		defer close(done)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.hurried = true
		_ = p.control.SetWriteDeadline(time.Now().Add(lastWrite))
	})
	return func() {
		if !unwatch() {
			<-done
		}
	}
}
