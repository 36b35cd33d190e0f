package do_test

import (
	"context"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// visitors serves counters whose Visit is visit.
func visitors(visit func(ctx context.Context, c *probe.Count) error) *probe.CounterNamespace {
	return probe.NewCounterNamespace(do.InProcess(probe.NewCounterObjects(func(context.Context, string) (probe.Counter, error) {
		c := &probe.Count{}
		c.OnVisit = func(ctx context.Context, _ []string) error { return visit(ctx, c) }
		return c, nil
	}, ledger.NewMemory(), quiet)))
}

func TestAnObjectIsOpenedAfresh(t *testing.T) {
	bubble(t, "at its greatest age, however busy", func(t *testing.T) {
		f := newFarm(do.ObjectMaxAge(3 * time.Second))
		for _, want := range []int{1, 2, 3, 1, 2, 3, 1} {
			sendertest.Want(t, want)(f.GetByName("a").Bump(t.Context()))
			time.Sleep(time.Second)
		}
		equal(t, "closes", f.closes.Load(), 2)
	})
	bubble(t, "after a panic, and not after an error", func(t *testing.T) {
		closes := 0
		counter := visitors(func(_ context.Context, c *probe.Count) error {
			c.OnClose = func() error { closes++; return nil }
			if c.N += 10; c.N > 20 {
				panic("half way")
			}
			return errBroken
		}).GetByName("a")
		equal(t, "the first visit fails", counter.Visit(t.Context(), nil) != nil, true)
		sendertest.Want(t, 11)(counter.Bump(t.Context()))
		sendertest.WantClass(t, counter.Visit(t.Context(), nil), do.ErrOutcomeUnknown)
		sendertest.Want(t, 1)(counter.Bump(t.Context()))
		equal(t, "closes", closes, 1)
	})
}

func TestTheSameNameOnAnotherServerIsNoCycle(t *testing.T) {
	far := visitors(func(_ context.Context, c *probe.Count) error { c.N = 7; return nil })
	near := visitors(func(ctx context.Context, _ *probe.Count) error { return far.GetByName("a").Visit(ctx, nil) })
	equal(t, "the forwarded call", near.GetByName("a").Visit(t.Context(), nil), nil)
	sendertest.Want(t, 8)(far.GetByName("a").Bump(t.Context()))
}
