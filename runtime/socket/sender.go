package socket

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/message"
)

const (
	// The pause before a dial is random, up to a ceiling that doubles between
	// these with each connection in a row that breaks without a reply.
	minRedialPause = 10 * time.Millisecond
	maxRedialPause = time.Second

	// maxMoves limits how many connections one attempt may queue on. It also limits
	// how many a route may retire in one second because of their replies.
	maxMoves = 8
)

// A sender has a route to each service. A connection serves only the service in
// its path, so a proxy's routing and access rules for that path still hold.
type sender struct {
	dialer  Dialer
	base    *url.URL
	streams streamSender

	mu     sync.Mutex
	routes map[string]*route
}

// A route holds the current connection to one service, and the state of its
// redialing. It is guarded by sender.mu.
type route struct {
	current  *clientConn
	maxPause time.Duration // the upper bound of the last pause before a dial
	moves    int           // since movesAt
	movesAt  time.Time
}

func (s *sender) Send(ctx context.Context, a message.Attempt) (message.Reply, error) {
	if len(a.Body) > maxBody {
		return message.Reply{}, do.Misconfigured(errors.New("the arguments take more than 1 GiB, whatever do.MaxRequestBytes allows"))
	}
	began := time.Now()
	var rejectedBy *clientConn
	for range maxMoves {
		if ctx.Err() != nil {
			return message.Reply{}, do.NotSent(context.Cause(ctx))
		}
		c := s.connFor(&a, rejectedBy)
		reply, err := c.send(ctx, &a, began)
		// Not errors.Is: the cause of ctx may be another call's failure, and wrap anything.
		if err == errMoved { //nolint:errorlint // see above
			rejectedBy = c
			continue
		}
		if err != nil {
			return message.Reply{}, err
		}
		if reply.BlamesReplica() {
			s.switchReplica(a.Service, c)
		}
		return *reply, nil
	}
	return message.Reply{}, do.NotSent(errMoved)
}

// connFor returns the connection that is to carry a. All callers share one dial.
func (s *sender) connFor(a *message.Attempt, rejectedBy *clientConn) *clientConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.routes[a.Service]
	if r == nil {
		r = new(route)
		s.routes[a.Service] = r
	}
	var declared headerNames
	var pause time.Duration
	if old := r.current; old != nil {
		if old != rejectedBy && old.declared.covers(a.Header) {
			return old
		}
		old.retire()
		declared, pause = r.handOver(old)
	}
	r.current = s.newClientConn(a.Service, declared.with(a.Header), pause)
	return r.current
}

// handOver returns the header names that the next connection inherits from c, and
// how long that connection waits before it dials.
func (r *route) handOver(c *clientConn) (headerNames, time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answered {
		r.maxPause = 0
	}
	if c.brokeAt.IsZero() {
		return c.declared, 0
	}
	r.maxPause = min(max(2*r.maxPause, minRedialPause), maxRedialPause)
	pause := retry.Jitter(r.maxPause) - time.Since(c.brokeAt)
	if !c.answered {
		return nil, pause // one of its names may be what failed the handshake
	}
	return c.declared, pause
}

func (s *sender) newClientConn(service string, declared headerNames, pause time.Duration) *clientConn {
	target := s.base.JoinPath(service + "/").String()
	return newClientConn(declared, func(c *clientConn) { s.connect(c, target, pause) })
}

// connect dials for c, and serves the connection until it ends.
func (s *sender) connect(c *clientConn, target string, pause time.Duration) {
	retry.Sleep(c.ended, pause)
	ws, err := s.dialer.dial(c.ended, target, c.declared, &c.tap)
	if err != nil {
		c.failAll(err)
		return
	}
	// Callers do not wait for run to return: closing a TLS connection can block.
	context.AfterFunc(c.ended, func() { c.failAll(fmt.Errorf("the connection broke: %w", context.Cause(c.ended))) })
	c.run(ws, s.dialer.PingInterval)
}

// switchReplica retires a connection, so that the retry passes the load balancer
// again as it would over HTTP. It does so at most maxMoves times a second: if all
// replicas give the same answer, more handshakes would not help.
func (s *sender) switchReplica(service string, c *clientConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.routes[service]
	if r == nil || r.current != c {
		return
	}
	if time.Since(r.movesAt) > time.Second {
		r.moves, r.movesAt = 0, time.Now()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.retired && r.moves < maxMoves {
		r.moves++
		c.retireAndRequeue()
	}
}

// Close retires every connection. As with [do.HTTP], a later call connects again.
func (s *sender) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.routes {
		r.current.retire()
	}
	clear(s.routes)
	return s.streams.Close()
}
