package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/server/dispatch"
)

// An Upgrader holds the settings of a server's connections. Its zero value is
// what [NewHandler] uses.
type Upgrader struct {
	// Origins lists the other sites whose pages may connect, as [path.Match]
	// patterns such as "https://*.example.com". A handshake with no Origin header,
	// or with the request's own host in it, is always allowed.
	Origins []string

	// MaxAge is the longest that a connection takes new calls. Its client then
	// makes another, so credentials on the handshake are checked again and load
	// spreads to new replicas. No call fails for it. Zero means 10 minutes.
	MaxAge time.Duration

	// PingInterval is how long a client may be silent before it is pinged. One
	// that is silent, or reads nothing, for three such intervals is dropped.
	// Zero means 5s.
	PingInterval time.Duration
}

// A Handler serves dispatchers over both WebSocket and plain HTTP. Mount it on
// the [do.Dispatcher.Path] of each, or on a prefix of them all.
type Handler struct {
	settings    Upgrader
	dispatchers []*do.Dispatcher

	mu       sync.Mutex
	sessions map[*session]*http.Server
	stopping map[*http.Server]bool // each server seen, and whether it is shutting down
	closed   bool
}

// NewHandler returns a handler of the dispatchers. It panics if there is none,
// or if two have one name.
func NewHandler(dispatchers ...*do.Dispatcher) *Handler { return Upgrader{}.NewHandler(dispatchers...) }

// NewHandler is like the function [NewHandler], with u's settings. It also panics
// if one of them is out of range.
func (u Upgrader) NewHandler(dispatchers ...*do.Dispatcher) *Handler {
	if err := u.check(dispatchers); err != nil {
		panic("dogen: socket.NewHandler: " + err.Error())
	}
	u.Origins = slices.Clone(u.Origins)
	u.MaxAge = cmp.Or(u.MaxAge, 10*time.Minute)
	u.PingInterval = cmp.Or(u.PingInterval, defaultPingInterval)
	return &Handler{settings: u, dispatchers: slices.Clone(dispatchers), sessions: map[*session]*http.Server{}, stopping: map[*http.Server]bool{}}
}

func (u Upgrader) check(dispatchers []*do.Dispatcher) error {
	switch {
	case len(dispatchers) == 0 || slices.Contains(dispatchers, nil):
		return errors.New("a dispatcher is missing")
	case u.MaxAge < 0 || u.PingInterval < 0:
		return errors.New("MaxAge and PingInterval must not be negative")
	}
	for i, d := range dispatchers {
		if find(dispatchers[:i], d.Path()) != nil {
			return fmt.Errorf("two dispatchers serve %s", d.Path())
		}
	}
	for _, pattern := range u.Origins {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("the origin %q: %w", pattern, err)
		}
	}
	return nil
}

// find returns the dispatcher whose path ends dir, or nil.
func find(dispatchers []*do.Dispatcher, dir string) *do.Dispatcher {
	for _, d := range dispatchers {
		if strings.HasSuffix("/"+dir, d.Path()) { // http.StripPrefix may have taken the first slash
			return d
		}
	}
	return nil
}

// ServeHTTP upgrades GET {base}/{service}/, and passes any other request to that
// service's dispatcher. For a WebSocket it returns when the connection ends.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dir, method := path.Split(r.URL.Path)
	switch d := find(h.dispatchers, dir); {
	case r.Method != http.MethodGet || method != "":
		cmp.Or(d, h.dispatchers[0]).ServeHTTP(w, r) // any of them can answer "unimplemented"
	case d == nil:
		http.Error(w, "no such service is served here", http.StatusNotFound)
	case r.Header.Get("Upgrade") != "" && !offersProtocol(r.Header):
		http.Error(w, "the WebSocket subprotocol must be "+protocol, http.StatusBadRequest)
	default:
		h.upgrade(w, r, d)
	}
}

func offersProtocol(h http.Header) bool {
	offers := strings.Split(strings.Join(h.Values("Sec-WebSocket-Protocol"), ","), ",")
	return slices.ContainsFunc(offers, func(offer string) bool { return strings.TrimSpace(offer) == protocol })
}

func (h *Handler) upgrade(w http.ResponseWriter, r *http.Request, d *do.Dispatcher) {
	s := newSession(r, d, h.settings.PingInterval)
	server, _ := r.Context().Value(http.ServerContextKey).(*http.Server)
	if !h.add(s, server) {
		http.Error(w, shuttingDown, http.StatusServiceUnavailable)
		return
	}
	defer h.remove(s)
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{protocol}, OriginPatterns: h.settings.Origins})
	if err != nil {
		s.fail(err) // Accept has answered
		return
	}
	// Connections that began together should not all end together.
	age := h.settings.MaxAge - retry.Jitter(h.settings.MaxAge/5)
	defer time.AfterFunc(age, s.expire).Stop()
	defer context.AfterFunc(r.Context(), s.expire)()
	s.serve(ws)
}

// add counts a session in, unless the handler or its server is shutting down.
func (h *Handler) add(s *session, server *http.Server) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	stopping, seen := h.stopping[server]
	if h.closed || stopping {
		return false
	}
	if !seen && server != nil {
		h.stopping[server] = false
		server.RegisterOnShutdown(func() { h.drainServer(server) })
	}
	h.sessions[s] = server
	return true
}

func (h *Handler) remove(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.sessions, s)
}

// drainServer drains the connections that a server has handed over, and no longer sees.
func (h *Handler) drainServer(server *http.Server) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopping[server] = true
	for s, from := range h.sessions {
		if from == server {
			s.drain(0)
		}
	}
}

// Shutdown tells clients to connect elsewhere, answers new calls "unavailable",
// and waits until the running ones have ended and their replies are delivered.
// It includes the [do.Dispatcher.Shutdown] of each dispatcher, and begins with the
// longest [do.ShutdownDelay] among them. If ctx ends first it cuts the connections
// and returns ctx's error.
func (h *Handler) Shutdown(ctx context.Context) error {
	var dispatchers sync.WaitGroup
	for _, d := range h.dispatchers {
		dispatchers.Go(func() { (*dispatch.Dispatcher)(d).Server().Withdraw(ctx) })
	}
	dispatchers.Wait()

	h.mu.Lock()
	h.closed = true
	sessions := slices.Collect(maps.Keys(h.sessions))
	h.mu.Unlock()
	for _, s := range sessions {
		s.drain(0)
	}

	errs := make([]error, len(h.dispatchers))
	for i, d := range h.dispatchers {
		dispatchers.Go(func() { errs[i] = d.Shutdown(ctx) })
	}
	dispatchers.Wait()
	err := cmp.Or(errs...)
	for _, s := range sessions {
		select {
		case <-s.ended.Done():
		case <-ctx.Done():
			if s.ended.Err() == nil {
				err = ctx.Err()
				s.fail(err)
			}
		}
	}
	return err
}
