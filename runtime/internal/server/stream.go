package server

import (
	"context"
	"net/http"
	"sync"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/server/objects"
)

// A Stay is the hold that a call with a stream has on its server. It counts as a call in
// flight, and keeps its object open, after the method has returned and given up its turn.
type Stay struct {
	server *Server
	pin    *objects.Pin[any] // nil without objects

	mu       sync.Mutex
	mayYield bool
	yielded  bool
}

// Stay is called from [Handler.Invoke]. If the request's object is closed before
// [Stay.End], closed is called, and must not block.
func (s *Server) Stay(r *Request, closed func()) *Stay {
	s.admitter.Extend()
	stay := &Stay{server: s}
	if s.objects != nil {
		stay.pin, stay.mayYield = s.objects.pool.Pin(r.Object, closed), !r.Policy.Transactional
	}
	return stay
}

// Yield lets other calls have the object's turn, while the method waits for its upload.
func (st *Stay) Yield() {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.mayYield && !st.yielded {
		st.yielded = true
		st.pin.Yield()
	}
}

// Resume takes the turn back. When the method has returned, it is called with last set.
func (st *Stay) Resume(last bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.mayYield = st.mayYield && !last; st.yielded {
		st.yielded = false
		st.pin.Resume()
	}
}

// End ends the stay.
func (st *Stay) End() {
	if st.pin != nil {
		st.pin.Unpin()
	}
	st.server.admitter.Leave()
}

// Protect runs the user code of a result stream, and returns the problem that stands for
// its panic, if any.
func (s *Server) Protect(ctx context.Context, r *Request, fn func()) (p *wire.Problem) {
	if s.protect(ctx, r.Observed, wire.Panic, func() error { fn(); return nil }) != nil {
		return MethodPanicked()
	}
	return nil
}

// openStreams are the streams that a shutdown must end, since it would wait for ever.
type openStreams struct {
	mu       sync.Mutex
	ends     map[*func()]*http.Server
	stopping map[*http.Server]bool // each server seen; nil stands for all of them
}

// OnShutdown calls end when s, or the [http.Server] that ctx comes from, shuts down. It
// is not called once forget has returned.
func (s *Server) OnShutdown(ctx context.Context, end func()) (forget func()) {
	o := &s.streams
	from, _ := ctx.Value(http.ServerContextKey).(*http.Server)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.init()
	stopping, seen := o.stopping[from]
	if stopping || o.stopping[nil] {
		end()
	} else if !seen && from != nil {
		o.stopping[from] = false
		from.RegisterOnShutdown(func() { o.end(from) })
	}
	o.ends[&end] = from
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.ends, &end)
	}
}

func (o *openStreams) init() {
	if o.ends == nil {
		o.ends, o.stopping = map[*func()]*http.Server{}, map[*http.Server]bool{}
	}
}

// end ends the streams that came through a server, or all of them if it is nil.
func (o *openStreams) end(server *http.Server) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.init()
	o.stopping[server] = true
	for end, from := range o.ends {
		if server == nil || from == server {
			(*end)()
		}
	}
}
