package do_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
)

// A cable is one server's connection to a ledger.
type cable struct {
	ledger.Ledger
	cut         atomic.Bool
	loseReplies atomic.Int64 // of this many claims, after they are made
}

var errStoreDown = errors.New("the store is down")

func (c *cable) Claim(ctx context.Context, claim ledger.Claim) (ledger.Record, error) {
	if c.cut.Load() {
		return ledger.Record{}, errStoreDown
	}
	record, err := c.Ledger.Claim(ctx, claim)
	if c.loseReplies.Add(-1) >= 0 {
		return ledger.Record{}, errStoreDown
	}
	return record, err
}

func (c *cable) write(apply func() error) error {
	if c.cut.Load() {
		return errStoreDown
	}
	return apply()
}

func (c *cable) Renew(ctx context.Context, claim ledger.Claim) error {
	return c.write(func() error { return c.Ledger.Renew(ctx, claim) })
}

func (c *cable) Finish(ctx context.Context, claim ledger.Claim, outcome []byte) error {
	return c.write(func() error { return c.Ledger.Finish(ctx, claim, outcome) })
}

func (c *cable) Release(ctx context.Context, claim ledger.Claim) error {
	return c.write(func() error { return c.Ledger.Release(ctx, claim) })
}

// replica returns a client of a new server on store, and that server's cable.
func replica(impl probe.Probe, store ledger.Ledger, opts ...do.ClientOption) (*probe.ProbeClient, *cable) {
	c := &cable{Ledger: store}
	return probe.NewProbeClient(do.InProcess(probe.NewProbeDispatcher(impl, c, quiet)), opts...), c
}

func TestCopiesToTwoServersOnOneStore(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		impl, store := sleeper(), ledger.NewMemory()
		a, _ := replica(impl, store)
		b, _ := replica(impl, store)
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() { sendertest.Want(t, 1)([]probe.Probe{a, b}[i%2].Stored(do.WithKey(t.Context(), "k"), 1)) })
		}
		wg.Wait()
		equal(t, "runs", impl.Runs(), 1)
	})
}

func TestTheLeaseIsRenewed(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		impl, ctx := sleeper(), do.WithKey(t.Context(), "k")
		c, _ := replica(impl, ledger.NewMemory())
		go func() { sendertest.Want(t, 600)(c.Both(ctx, 600)) }()
		time.Sleep(500 * time.Second)
		sendertest.Want(t, 600)(c.Both(ctx, 600))
		equal(t, "runs", impl.Runs(), 1)
	})
}

// An owner that cannot renew looks the same whether it is paused or dead.
func TestAnOwnerThatStopsRenewing(t *testing.T) {
	for _, retryable := range []bool{false, true} {
		bubble(t, fmt.Sprint("retryable: ", retryable), func(t *testing.T) {
			store, ctx, method := ledger.NewMemory(), do.WithKey(t.Context(), "k"), probe.Probe.Stored
			if retryable {
				method = probe.Probe.Both
			}
			paused, wire := replica(sleeper(), store)
			second := new(probe.Impl)
			healthy, _ := replica(second, store)
			outcome := 60 // the paused owner's
			if retryable {
				outcome = 1 // its replacement's
			}
			var wg sync.WaitGroup
			wg.Go(func() {
				if n, err := method(paused, ctx, 60); retryable {
					sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
				} else {
					sendertest.Want(t, outcome)(n, err)
				}
			})
			synctest.Wait()
			wire.cut.Store(true)
			began := time.Now()
			if n, err := method(healthy, ctx, 60); retryable {
				sendertest.Want(t, outcome)(n, err)
			} else {
				sendertest.WantClass(t, err, do.ErrOutcomeUnknown)
				equal(t, "second runs", second.Runs(), 0)
			}
			equal(t, "the wait", time.Since(began).Round(time.Second), 15*time.Second)
			wire.cut.Store(false)
			wg.Wait()
			sendertest.Want(t, outcome)(method(healthy, ctx, 60))
		})
	}
}

func TestAFailingStore(t *testing.T) {
	bubble(t, "down: no run, then one", func(t *testing.T) {
		impl, ctx := new(probe.Impl), do.WithKey(t.Context(), "k")
		c, wire := replica(impl, ledger.NewMemory())
		wire.cut.Store(true)
		err := sendertest.Err(c.Once(ctx, 0))
		sendertest.WantClass(t, err, do.ErrNotRun)
		sendertest.WantFailure(t, err, "unavailable", 5)
		equal(t, "runs", impl.Runs(), 0)
		wire.cut.Store(false)
		sendertest.Want(t, 1)(c.Once(ctx, 0))
	})
	bubble(t, "a claim's reply is lost", func(t *testing.T) {
		c, wire := replica(new(probe.Impl), ledger.NewMemory(), do.MaxRetries(0))
		wire.loseReplies.Store(1)
		sendertest.Want(t, 1)(c.Once(t.Context(), 0))
	})
	bubble(t, "a retry does not meet the claim that never ran", func(t *testing.T) {
		c, wire := replica(new(probe.Impl), ledger.NewMemory(), quick)
		wire.loseReplies.Store(4)
		sendertest.Want(t, 1)(c.Once(t.Context(), 0))
	})
	bubble(t, "a claim that never ran is freed for other servers", func(t *testing.T) {
		impl, store, ctx := new(probe.Impl), ledger.NewMemory(), do.WithKey(t.Context(), "k")
		a, wire := replica(impl, store, do.MaxRetries(0))
		b, _ := replica(impl, store)
		wire.loseReplies.Store(2)
		sendertest.WantClass(t, sendertest.Err(a.Once(ctx, 0)), do.ErrNotRun)
		wire.cut.Store(true)
		time.Sleep(time.Hour)
		wire.cut.Store(false)
		time.Sleep(3 * time.Second)
		sendertest.Want(t, 1)(b.Once(ctx, 0))
	})
	bubble(t, "an outcome is delivered, and recorded later", func(t *testing.T) {
		impl, ctx := sleeper(), do.WithKey(t.Context(), "k")
		c, wire := replica(impl, ledger.NewMemory())
		time.AfterFunc(time.Second, func() { wire.cut.Store(true) })
		sendertest.Want(t, 2)(c.Stored(ctx, 2))
		time.Sleep(time.Minute)
		wire.cut.Store(false)
		sendertest.Want(t, 2)(c.Stored(ctx, 2))
		equal(t, "runs", impl.Runs(), 1)
	})
}

func TestAFailureIsTheSameAgain(t *testing.T) {
	impl := &probe.Impl{Do: func(context.Context, int) (int, error) { return 0, errors.New("after the charge") }}
	c, _ := replica(impl, ledger.NewMemory())
	for range 2 {
		equal(t, "the error", sendertest.Err(c.Stored(do.WithKey(t.Context(), "k"), 0)).Error(), "after the charge")
	}
	equal(t, "runs", impl.Runs(), 1)
}

func TestAMethodCutOffByTheDeadline(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		c, _ := replica(&probe.Impl{Do: func(ctx context.Context, _ int) (int, error) {
			<-ctx.Done()
			return 0, ctx.Err()
		}}, ledger.NewMemory())
		ctx, cancel := context.WithTimeout(do.WithKey(t.Context(), "k"), time.Second)
		defer cancel()
		sendertest.WantClass(t, sendertest.Err(c.Stored(ctx, 0)), do.ErrOutcomeUnknown, context.DeadlineExceeded)
		sendertest.WantClass(t, sendertest.Err(c.Stored(do.WithKey(t.Context(), "k"), 0)), do.ErrOutcomeUnknown, context.DeadlineExceeded)
	})
}

func TestAWrongClockCostsNoFailedCall(t *testing.T) {
	for _, ahead := range []time.Duration{-time.Hour, -time.Second, time.Hour} {
		bubble(t, fmt.Sprint(ahead), func(t *testing.T) {
			d, sends := dispatch(new(probe.Impl)), 0
			c := clientOver(func(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
				sends++
				seen := *a
				seen.Stamp = a.Stamp.Add(ahead)
				reply := d.Serve(ctx, &seen)
				if now := fmt.Sprint(time.Now().UnixMicro()); reply.Status == http.StatusPreconditionFailed {
					reply.Body = []byte(strings.Replace(string(reply.Body), now, fmt.Sprint(time.Now().Add(-ahead).UnixMicro()), 1))
				}
				return reply, nil
			}, do.MaxRetries(0))
			sendertest.Want(t, 1)(c.Once(t.Context(), 0))
			sendertest.Want(t, 2)(c.Once(t.Context(), 0))
			equal(t, "sends", sends, 3)
		})
	}
}

func TestALedgerThatHasForgottenRefuses(t *testing.T) {
	bubble(t, "a restart, with a fast clock", func(t *testing.T) {
		impl := new(probe.Impl)
		d := dispatch(impl)
		err := sendertest.Err(clientOver(func(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
			seen := *a
			seen.Stamp = a.Stamp.Add(30 * time.Second)
			if reply := d.Serve(ctx, &seen); a.Age > 0 {
				return reply, nil
			}
			d = dispatch(impl)
			return nil, errBroken
		}).Stored(t.Context(), 0))
		sendertest.WantClass(t, err, do.ErrOutcomeUnknown, errBroken)
		sendertest.WantFailure(t, err, "stale", 2)
		equal(t, "runs", impl.Runs(), 1)
	})
	bubble(t, "a restart while the call was refused costs nothing", func(t *testing.T) {
		link, c := linkTo(new(probe.Impl))
		link.Inject(dotest.Refuse)
		time.AfterFunc(time.Nanosecond, link.Restart)
		sendertest.Want(t, 1)(c.Once(t.Context(), 0))
	})
	bubble(t, "a late first attempt", func(t *testing.T) {
		impl := new(probe.Impl)
		d := dispatch(impl)
		var first *do.Attempt
		c := clientOver(func(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
			first = a
			return d.Serve(ctx, a), nil
		})
		sendertest.Want(t, 1)(c.Once(t.Context(), 0))
		time.Sleep(4 * time.Minute)
		equal(t, "status while it is kept", d.Serve(t.Context(), first).Status, http.StatusConflict)
		time.Sleep(2 * time.Minute)
		equal(t, "status once it is dropped", d.Serve(t.Context(), first).Status, http.StatusPreconditionFailed)
		equal(t, "runs", impl.Runs(), 1)
	})
}

func TestAFullLedger(t *testing.T) {
	c, _ := replica(new(probe.Impl), ledger.NewMemory(ledger.MaxBytes(200)))
	ctx := do.WithKey(t.Context(), "k")
	sendertest.Want(t, 1)(c.Stored(ctx, 0))
	sendertest.WantClass(t, sendertest.Err(c.Stored(ctx, 0)), do.ErrOutcomeUnknown, do.ErrReplayed)
	sendertest.WantClass(t, sendertest.Err(c.Once(ctx, 0)), do.ErrNotRun, do.ErrOverloaded)
}

func TestConstructorsPanicOnMisuse(t *testing.T) {
	for want, construct := range map[string]func(){
		"needs a ledger":            func() { probe.NewProbeDispatcher(new(probe.Impl), nil) },
		"the implementation is nil": func() { dispatch(nil) },
		"do.MaxInFlight is 0":       func() { dispatch(new(probe.Impl), do.MaxInFlight(0)) },
		"the ledger is nil":         func() { do.Middleware(nil) },
		"do.IdempotentRoutes":       func() { do.Middleware(ledger.NewMemory(), do.IdempotentRoutes("PUT /{")) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the panic is %s", got)
				}
			}()
			construct()
		})
	}
}
