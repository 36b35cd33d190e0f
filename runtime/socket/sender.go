package socket

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
)

const (
	// The pause before a dial is random, up to a ceiling that doubles between
	// these with each connection in a row that breaks without a reply.
	firstRedial = 10 * time.Millisecond
	lastRedial  = time.Second

	// maxMoves bounds the links that one attempt queues on, and the links that a
	// route leaves in one second because of what they answered.
	maxMoves = 8
)

// A sender has a route to each service. A connection serves only the service in
// its path, so a proxy's routing and access rules for that path still hold.
type sender struct {
	dialer Dialer
	base   *url.URL

	mu     sync.Mutex
	routes map[string]*route
}

// A route is the succession of links to one service. It is guarded by sender.mu.
type route struct {
	link    *link
	ceiling time.Duration // of the last pause before a dial
	moves   int           // since movesAt
	movesAt time.Time
}

func (s *sender) Send(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
	if len(a.Body) > maxBody {
		return misconfigured("the arguments take more than 1 GiB").Send(ctx, a)
	}
	began := time.Now()
	var turnedAway *link
	for range maxMoves {
		if ctx.Err() != nil {
			return nil, do.NotSent(context.Cause(ctx))
		}
		l := s.linkFor(a, turnedAway)
		reply, err := l.send(ctx, a, began)
		// Not errors.Is: the cause of ctx may be another call's failure, and wrap anything.
		if err == errMoved { //nolint:errorlint // see above
			turnedAway = l
			continue
		}
		if err == nil && blamesReplica(reply) {
			s.moveOn(a.Service, l)
		}
		return reply, err
	}
	return nil, do.NotSent(errMoved)
}

// linkFor returns the link that is to carry a. All callers share one dial.
func (s *sender) linkFor(a *do.Attempt, turnedAway *link) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.routes[a.Service]
	if r == nil {
		r = new(route)
		s.routes[a.Service] = r
	}
	var declared declaration
	var pause time.Duration
	if old := r.link; old != nil {
		if old != turnedAway && old.declared.covers(a.Header) {
			return old
		}
		old.retire()
		declared, pause = r.succeed(old)
	}
	r.link = s.newLink(a.Service, declared.with(a.Header), pause)
	return r.link
}

// succeed returns what the successor of a link inherits, and how long it waits
// before it dials.
func (r *route) succeed(l *link) (declaration, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.answered {
		r.ceiling = 0
	}
	if l.brokeAt.IsZero() {
		return l.declared, 0
	}
	r.ceiling = min(max(2*r.ceiling, firstRedial), lastRedial)
	pause := retry.Jitter(r.ceiling) - time.Since(l.brokeAt)
	if !l.answered {
		return nil, pause // one of its names may be what failed the handshake
	}
	return l.declared, pause
}

func (s *sender) newLink(service string, declared declaration, pause time.Duration) *link {
	target := s.base.JoinPath(service + "/").String()
	return newLink(declared, func(l *link) { s.connect(l, target, pause) })
}

// connect is the life of a link.
func (s *sender) connect(l *link, target string, pause time.Duration) {
	retry.Sleep(l.ended, pause)
	ws, err := s.dialer.dial(l.ended, target, l.declared)
	if err != nil {
		l.broke(err)
		return
	}
	// Callers do not wait for run to return: closing a TLS connection can block.
	context.AfterFunc(l.ended, func() { l.broke(fmt.Errorf("the connection broke: %w", context.Cause(l.ended))) })
	l.run(ws, s.dialer.PingInterval)
}

// blamesReplica reports whether another replica might have served the attempt:
// this one is shutting down, has lost its ledger, or is of an older version.
func blamesReplica(reply *do.Reply) bool {
	if reply.Status != http.StatusServiceUnavailable && reply.Status != http.StatusNotFound {
		return false
	}
	p, err := wire.DecodeProblem(reply.Body)
	return err == nil && !p.Released // a method's own do.TryAgain says nothing of its replica
}

// moveOn leaves a link, so that the retry passes the load balancer again as it
// would over HTTP. If all replicas answer alike, more handshakes would not help.
func (s *sender) moveOn(service string, l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.routes[service]
	if r == nil || r.link != l {
		return
	}
	if time.Since(r.movesAt) > time.Second {
		r.moves, r.movesAt = 0, time.Now()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.retired && r.moves < maxMoves {
		r.moves++
		l.evict()
	}
}

// Close retires every link. As with [do.HTTP], a later call connects again.
func (s *sender) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.routes {
		r.link.retire()
	}
	clear(s.routes)
	return nil
}
