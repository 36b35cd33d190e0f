package do_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

func statusOf(h http.Handler, method, key string) int {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, "/", nil)
	r.Header.Set("Idempotency-Key", key)
	h.ServeHTTP(w, r)
	return w.Code
}

func TestReadinessFailsBeforeCallsAreRefused(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		d := dispatch(new(probe.Impl), do.ShutdownDelay(5*time.Second))
		c := probe.NewProbeClient(do.InProcess(d), do.MaxRetries(0))
		ready := do.ReadyHandler(dispatch(new(probe.Impl)), d)
		equal(t, "readiness", statusOf(ready, "GET", ""), http.StatusOK)

		go func() { equal(t, "Shutdown", d.Shutdown(t.Context()), nil) }()
		time.Sleep(4 * time.Second)
		equal(t, "readiness", statusOf(ready, "GET", ""), http.StatusServiceUnavailable)
		sendertest.Want(t, 1)(c.Once(t.Context(), 0))
		time.Sleep(2 * time.Second)
		_ = sendertest.WantFailure(t, sendertest.Err(c.Once(t.Context(), 0)), "unavailable", 1)
	})
}

func TestShutdownHeedsItsContextWhileObjectsClose(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		var closed atomic.Bool
		d := probe.NewCounterObjects(func(context.Context, string) (probe.Counter, error) {
			return &probe.Count{OnClose: func() error { time.Sleep(time.Hour); closed.Store(true); return nil }}, nil
		}, ledger.NewMemory())
		sendertest.Want(t, 1)(probe.NewCounterNamespace(do.InProcess(d)).GetByName("a").Bump(t.Context()))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		equal(t, "Shutdown", d.Shutdown(ctx), context.DeadlineExceeded)
		equal(t, "closed", closed.Load(), false)
		equal(t, "a patient Shutdown", d.Shutdown(t.Context()), nil)
		equal(t, "closed", closed.Load(), true)
	})
}

// lateFinish fails every Finish until it is mended.
type lateFinish struct {
	ledger.Ledger
	mended atomic.Bool
}

func (l *lateFinish) Finish(ctx context.Context, c ledger.Claim, outcome []byte) error {
	if !l.mended.Load() {
		return errBroken
	}
	return l.Ledger.Finish(ctx, c, outcome)
}

func TestADeduplicatorShutsDown(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		store := &lateFinish{Ledger: ledger.NewMemory()}
		next := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Second)
			w.WriteHeader(http.StatusCreated)
		})
		d := do.NewDeduplicator(store, quiet, do.ReplayResult())
		handler := d.Wrap(next)
		equal(t, "a request whose outcome is owed", statusOf(handler, "POST", "owed"), http.StatusCreated)
		store.mended.Store(true)
		equal(t, "Shutdown", d.Shutdown(t.Context()), nil)
		equal(t, "its replay elsewhere", statusOf(do.Middleware(store, do.ReplayResult())(next), "POST", "owed"), http.StatusCreated)

		equal(t, "readiness", statusOf(do.ReadyHandler(d), "GET", ""), http.StatusServiceUnavailable)
		equal(t, "a new request", statusOf(handler, "POST", "new"), http.StatusServiceUnavailable)
		equal(t, "a GET", statusOf(handler, "GET", ""), http.StatusCreated)
	})
}

func TestACallersTimeoutIsNoOutcomeOfARetryableKey(t *testing.T) {
	for name, c := range map[string]struct {
		err       error
		retryable bool
		runs      int
	}{
		"the context's error":   {context.DeadlineExceeded, true, 2},
		"a driver's own words":  {errors.New("canceling statement due to user request"), true, 2},
		"a declared error":      {probe.ErrDeclined, true, 1},
		"a method that may not": {context.DeadlineExceeded, false, 1},
	} {
		bubble(t, name, func(t *testing.T) {
			impl := new(probe.Impl)
			impl.Do = func(ctx context.Context, _ int) (int, error) {
				if impl.Runs() > 1 {
					return 0, nil
				}
				<-ctx.Done()
				return 0, c.err
			}
			client := probe.NewProbeClient(do.InProcess(dispatch(impl)))
			call := client.Stored
			if c.retryable {
				call = client.Both
			}
			keyed := do.WithKey(t.Context(), "order-1")
			ctx, cancel := context.WithTimeout(keyed, time.Second)
			defer cancel()
			_, _ = call(ctx, 0)
			synctest.Wait()
			_, err := call(keyed, 0)
			equal(t, "runs", impl.Runs(), c.runs)
			equal(t, "the second call succeeded", err == nil, c.runs == 2)
		})
	}
}
