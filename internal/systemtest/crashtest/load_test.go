//go:build linux

package crashtest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/do"
)

const callers = 32

var counters = []string{"ann", "bob", "cy", "di"}

// A kind of call.
type kind string

const (
	unmarked      kind = "unmarked"
	stored        kind = "replay=result"
	transactional kind = "transactional"
	increment     kind = "object"
)

// A route is a way to the servers.
type route struct {
	transport *do.Transport
	repeats   bool // a proxy on it sends a request again when a replica fails
}

// A call is what one caller was told.
type call struct {
	kind    kind
	route   route
	counter string
	token   string
	value   int
	err     error
	settled *settlement // nil unless it was settled
}

// A load makes numbered calls from many goroutines.
type load struct {
	kinds    []kind
	routes   []route
	calls    []call
	next     atomic.Int64
	finished atomic.Int64
	retries  atomic.Int64
	replays  atomic.Int64
	// allowed lets calls begin, so that they cannot all be over before the faults are.
	allowed chan struct{}
	callers sync.WaitGroup
}

func newLoad(n int) *load {
	return &load{kinds: []kind{unmarked, stored, transactional, increment}, calls: make([]call, n), allowed: make(chan struct{}, n)}
}

// addRoute returns the func that closes the route.
func (l *load) addRoute(url string, repeats bool) func() error {
	count := do.Observer{Attempt: func(ctx context.Context, info do.AttemptInfo) (context.Context, func(do.AttemptResult)) {
		if info.Number > 1 {
			l.retries.Add(1)
		}
		return ctx, func(r do.AttemptResult) {
			if r.Replayed || errors.Is(r.Err, do.ErrReplayed) {
				l.replays.Add(1)
			}
		}
	}}
	transport := do.HTTP(url, do.NoRetryBudget(), do.WithObserver(count))
	l.routes = append(l.routes, route{transport, repeats})
	return transport.Close
}

func (l *load) start(ctx context.Context) {
	for range callers {
		l.callers.Go(func() {
			for range l.allowed {
				n := int(l.next.Add(1) - 1)
				l.calls[n] = l.call(ctx, n)
				l.finished.Add(1)
			}
		})
	}
}

func (l *load) call(ctx context.Context, n int) call {
	round := n / len(l.kinds)
	c := call{kind: l.kinds[n%len(l.kinds)], route: l.routes[round%len(l.routes)]}
	bank := NewBankClient(c.route.transport)
	switch c.kind {
	case unmarked:
		c.token, c.err = bank.Notify(ctx, n)
	case stored:
		c.token, c.err = bank.Charge(ctx, n)
	case transactional:
		c.transfer(ctx, n)
	case increment:
		c.counter = counters[round/len(l.routes)%len(counters)]
		c.value, c.err = callUntilDone(do.WithKey(ctx, fmt.Sprint("increment-", n)), NewCounterNamespace(c.route.transport).GetByName(c.counter))
	}
	return c
}

// callUntilDone calls with one chosen key until it has the outcome, so that each counter
// must end at exactly its number of calls.
func callUntilDone(ctx context.Context, c Counter) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	//do:ignore the key is chosen, and this caller must outlast any outage
	for {
		value, err := c.Increment(ctx)
		if err == nil || ctx.Err() != nil {
			return value, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
