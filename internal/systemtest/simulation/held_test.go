package simulation

import (
	"context"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// A proxy sends its first request twice, and passes later ones on.
type proxy struct {
	server *do.Dispatcher
	repeat func(a do.Attempt) *do.Reply
	delay  time.Duration // of later requests
}

func (p *proxy) Send(_ context.Context, a *do.Attempt) (*do.Reply, error) {
	if repeat := p.repeat; repeat != nil {
		p.repeat = nil
		return repeat(*a), nil
	}
	time.Sleep(p.delay)
	return p.serve(*a), nil
}

func (p *proxy) serve(a do.Attempt) *do.Reply { return p.server.Serve(context.Background(), &a) }

// This is the least that fools a strict store, the limit [heldCopy]: a proxy
// repeats a request, the stub hears a refusal and stamps afresh, and something is
// held until the record has expired. Held for less, the method runs once.
func TestRepeatedRefusedAndHeld(t *testing.T) {
	behaviors := map[string]proxyBehavior{
		"the second copy is refused, and the retry is held": func(p *proxy, a do.Attempt, hold time.Duration) *do.Reply {
			p.serve(a)
			p.delay = hold
			refusal := wire.NewProblem(wire.Unavailable, "the server is shutting down")
			return &do.Reply{Status: refusal.Status, Body: refusal.Encode()}
		},
		"the stamp is far ahead, and the second copy is held until it is not": func(p *proxy, a do.Attempt, hold time.Duration) *do.Reply {
			a.Stamp = a.Stamp.Add(hold)
			time.AfterFunc(hold, func() { p.serve(a) })
			return p.serve(a)
		},
	}
	for name, s := range behaviors {
		t.Run(name, func(t *testing.T) {
			s.wantRuns(t, retention-10*time.Second, 1)
			s.wantRuns(t, retention+10*time.Second, 2)
		})
	}
}

// The stub is not in doubt here, but its timeout forbids a new stamp.
func TestAStaleCopyLongAfterTheRun(t *testing.T) {
	proxyBehavior(func(p *proxy, a do.Attempt, hold time.Duration) *do.Reply {
		p.serve(a)
		time.Sleep(hold)
		return p.serve(a)
	}).wantRuns(t, retention+10*time.Second, 1)
}

const retention = 5 * time.Minute // of random keys, by default

// A proxyBehavior is what a proxy does with the request that it repeats.
type proxyBehavior func(p *proxy, a do.Attempt, hold time.Duration) *do.Reply

func (s proxyBehavior) wantRuns(t *testing.T, hold time.Duration, want int) {
	fakeclock.Test(t, func(t *testing.T) {
		impl := new(probe.Impl)
		p := &proxy{server: probe.NewProbeDispatcher(impl, ledger.NewMemory())}
		p.repeat = func(a do.Attempt) *do.Reply { return s(p, a, hold) }
		_, err := probe.NewProbeClient(do.NewTransport(p)).Once(t.Context(), 1)
		time.Sleep(2 * hold)
		if impl.Runs() != want {
			t.Errorf("held for %v: %d runs (the call returned %v), want %d", hold, impl.Runs(), err, want)
		}
	})
}
