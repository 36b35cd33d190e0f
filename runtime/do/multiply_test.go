package do_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
)

func always(fault dotest.Fault) []dotest.Fault { return slices.Repeat([]dotest.Fault{fault}, 20_000) }

func TestShareRetries(t *testing.T) {
	turns := func(ctx context.Context, t *testing.T, call func(context.Context, int) (int, error)) {
		for range 3 {
			sendertest.WantClass(t, sendertest.Err(call(ctx, 0)), do.ErrNotRun)
		}
	}
	bubble(t, "one allowance for each method", func(t *testing.T) {
		link, c := linkTo(new(probe.Impl))
		link.Inject(always(dotest.Refuse)...)
		turns(t.Context(), t, c.Once)
		equal(t, "sends without sharing", link.Sends(), 15)
		ctx := do.ShareRetries(t.Context())
		turns(ctx, t, c.Once)
		equal(t, "sends with sharing", link.Sends(), 15+7)
		turns(do.WithKey(do.ShareRetries(ctx), "k"), t, c.Once)
		equal(t, "sends under a nested ShareRetries", link.Sends(), 15+7+3)
		turns(ctx, t, c.Again)
		equal(t, "sends of another method", link.Sends(), 15+7+3+7)
	})
	bubble(t, "one window", func(t *testing.T) {
		link, c := linkTo(new(probe.Impl))
		ctx := do.ShareRetries(t.Context())
		sendertest.Want(t, 1)(c.Once(ctx, 0))
		time.Sleep(11 * time.Second)
		link.Inject(dotest.Refuse)
		equal(t, "GaveUp", sendertest.WantFailure(t, sendertest.Err(c.Once(ctx, 0)), "", 1), "timeout")
	})
}

// chain returns the links to four services, of which each calls the next.
func chain(method func(probe.Probe, context.Context, int) (int, error), wrap func(error) error) (links []*dotest.Link, first probe.Probe) {
	for range 4 {
		next := first
		link, _ := linkTo(&probe.Impl{Do: func(ctx context.Context, n int) (int, error) {
			if next == nil {
				return 0, wrap(errBroken)
			}
			return 0, wrap(sendertest.Err(method(next, ctx, n)))
		}}, do.NoRetryBudget())
		// Short pauses, so that it is not the window that stops the retries.
		links, first = append([]*dotest.Link{link}, links...), probe.NewProbeClient(link.Transport(), quick)
	}
	return links, first
}

func TestAChainDoesNotMultiply(t *testing.T) {
	want := []int{5, 9, 13, 17}
	bubble(t, "every reply is lost", func(t *testing.T) {
		links, c := chain(probe.Probe.Again, func(err error) error { return err })
		for _, link := range links {
			link.Inject(always(dotest.LoseReply)...)
		}
		sendertest.WantClass(t, sendertest.Err(c.Again(t.Context(), 0)), do.ErrOutcomeUnknown)
		for i, link := range links {
			equal(t, "sends", link.Sends(), want[i])
		}
	})
	bubble(t, "every method says TryAgain", func(t *testing.T) {
		links, c := chain(probe.Probe.Once, func(err error) error { return do.TryAgain(err, 0) })
		sendertest.WantClass(t, sendertest.Err(c.Once(t.Context(), 0)), do.ErrNotRun)
		for i, link := range links {
			equal(t, "sends", link.Sends(), want[i])
		}
	})
	bubble(t, "the mark passes through unmarked methods", func(t *testing.T) {
		links, c := chain(probe.Probe.Once, func(err error) error { return err })
		links[0].Inject(always(dotest.LoseReply)...)
		links[3].Inject(always(dotest.Refuse)...)
		sendertest.WantClass(t, sendertest.Err(c.Again(t.Context(), 0)), do.ErrOutcomeUnknown)
		equal(t, "sends", links[3].Sends(), 9)
	})
}

// inParallel makes the calls from 64 goroutines.
func inParallel(calls int, call func()) {
	var wg sync.WaitGroup
	var made atomic.Int64
	for range 64 {
		wg.Go(func() {
			for made.Add(1) <= int64(calls) {
				call()
			}
		})
	}
	wg.Wait()
}

func TestAnOutageSeesLittleMoreThanFirstAttempts(t *testing.T) {
	const calls = 3000
	bubble(t, "from one caller, then the budget refills", func(t *testing.T) {
		link, c := linkTo(new(probe.Impl))
		link.Inject(always(dotest.Refuse)...)
		var err error
		for range calls {
			_, err = c.Once(t.Context(), 0)
			time.Sleep(100 * time.Millisecond)
		}
		if link.Sends() > calls*11/10 {
			t.Errorf("%d sends", link.Sends())
		}
		equal(t, "GaveUp", sendertest.WantFailure(t, err, "", 1), "budget")
		time.Sleep(time.Minute)
		sendertest.WantFailure(t, sendertest.Err(c.Once(t.Context(), 0)), "", 5)
	})
	for name, c := range map[string]struct {
		opts     []do.TransportOption
		min, max int
	}{
		"from 64 callers": {nil, calls + 200, calls * 11 / 10},
		"a small budget":  {[]do.TransportOption{do.RetryBudget(7, time.Hour)}, calls + 7, calls + 7},
		"no budget":       {[]do.TransportOption{do.NoRetryBudget()}, 5 * calls, 5 * calls},
	} {
		bubble(t, name, func(t *testing.T) {
			link, client := linkTo(new(probe.Impl), c.opts...)
			link.Inject(always(dotest.Refuse)...)
			inParallel(calls, func() { sendertest.WantClass(t, sendertest.Err(client.Once(t.Context(), 0)), do.ErrNotRun) })
			if link.Sends() < c.min || link.Sends() > c.max {
				t.Errorf("%d sends, want %d to %d", link.Sends(), c.min, c.max)
			}
		})
	}
}

// lossy loses 30% of attempts: half on the way there, and half on the way back.
func lossy(attempts int) []dotest.Fault {
	random := rand.New(rand.NewPCG(1, 2))
	faults := make([]dotest.Fault, attempts)
	for i := range faults {
		if n := random.IntN(100); n < 15 {
			faults[i] = dotest.DropRequest
		} else if n < 30 {
			faults[i] = dotest.LoseReply
		}
	}
	return faults
}

func TestALossyLinkIsNotThrottled(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		const calls = 100_000
		link, c := linkTo(new(probe.Impl))
		link.Inject(lossy(2 * calls)...)
		var throttled atomic.Int64
		inParallel(calls, func() {
			if failure, ok := errors.AsType[*do.Error](sendertest.Err(c.Once(t.Context(), 0))); ok && failure.GaveUp == "budget" {
				throttled.Add(1)
			}
		})
		equal(t, "throttled calls", throttled.Load(), 0)
		if link.Sends() < calls*13/10 {
			t.Errorf("only %d sends: the link was not lossy", link.Sends())
		}
	})
}

func TestAGuardsTryAgainDoesNotMultiply(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		link, accounts := linkTo(new(probe.Impl))
		link.Inject(always(dotest.Refuse)...)
		d := dispatch(new(probe.Impl), do.WithGuard(func(ctx context.Context, _ do.Request) error {
			return do.TryAgain(sendertest.Err(accounts.Again(ctx, 0)), 0)
		}))
		sendertest.WantFailure(t, sendertest.Err(probe.NewProbeClient(do.InProcess(d), quick).Once(t.Context(), 0)), "unavailable", 5)
		equal(t, "sends", link.Sends(), 9)
	})
}
