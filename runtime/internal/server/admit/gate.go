package admit

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/dogen/dogen/internal/shared/wire"
)

// A Gate counts the calls in flight.
type Gate struct {
	limit   int64
	state   atomic.Int64 // the count, plus closed
	once    sync.Once
	drained chan struct{}
}

const closed = 1 << 62

// Enter counts a call in, or returns why not. Leave must follow a nil result.
func (g *Gate) Enter() *wire.Problem {
	for {
		switch state := g.state.Load(); {
		case state >= closed:
			return wire.NewProblem(wire.Unavailable, "the server is shutting down")
		case state >= g.limit:
			return wire.NewProblem(wire.Overloaded, "the limit of "+strconv.FormatInt(g.limit, 10)+" calls in flight is reached")
		case g.state.CompareAndSwap(state, state+1):
			return nil
		}
	}
}

// Extend counts a call that is inside a second time, so that it stays until a second Leave.
func (g *Gate) Extend() { g.state.Add(1) }

// Leave counts a call out.
func (g *Gate) Leave() {
	if g.state.Add(-1) == closed {
		close(g.drained)
	}
}

// Closing reports whether the gate is closed.
func (g *Gate) Closing() bool { return g.state.Load() >= closed }

// Drain closes the gate and waits for the calls inside.
func (g *Gate) Drain(ctx context.Context) error {
	g.once.Do(func() {
		if g.state.Add(closed) == closed {
			close(g.drained)
		}
	})
	if g.state.Load() == closed {
		return nil
	}
	select {
	case <-g.drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
