package do_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

// A farm serves counters. A visit takes a second, and goes on to the next name.
type farm struct {
	*probe.CounterNamespace
	link          *dotest.Link
	dispatcher    *do.Dispatcher
	opens, closes atomic.Int64
	beforeOpen    func() error
}

func newFarm(opts ...do.ServerOption) *farm {
	f := &farm{beforeOpen: func() error { return nil }}
	f.dispatcher = probe.NewCounterObjects(func(context.Context, string) (probe.Counter, error) {
		if err := f.beforeOpen(); err != nil {
			return nil, err
		}
		f.opens.Add(1)
		return &probe.Count{OnVisit: f.visit, OnClose: func() error { f.closes.Add(1); return nil }}, nil
	}, ledger.NewMemory(), append(opts, quiet)...)
	f.link = dotest.NewLink(func() *do.Dispatcher { return f.dispatcher })
	f.CounterNamespace = probe.NewCounterNamespace(f.link.Transport())
	return f
}

func (f *farm) visit(ctx context.Context, names []string) error {
	if time.Sleep(time.Second); len(names) == 0 {
		return nil
	}
	return f.tour(ctx, names...)
}

func (f *farm) tour(ctx context.Context, names ...string) error {
	return f.GetByName(names[0]).Visit(ctx, names[1:])
}

// tours makes the tours at once, and returns their errors and the time they took.
func (f *farm) tours(t *testing.T, tours ...string) ([]error, time.Duration) {
	errs, began := make([]error, len(tours)), time.Now()
	var wg sync.WaitGroup
	for i, tour := range tours {
		wg.Go(func() { errs[i] = f.tour(t.Context(), strings.Split(tour, "")...) })
		synctest.Wait()
	}
	wg.Wait()
	return errs, time.Since(began)
}

func TestACounterWithNoLockIsExact(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		const calls = 6400
		f := newFarm()
		f.link.Inject(lossy(2 * calls)...)
		counter := f.GetByName("a", do.MaxRetries(10))
		var keys atomic.Int64
		inParallel(calls, func() {
			ctx := do.WithKey(t.Context(), fmt.Sprint(keys.Add(1)))
			for range 5 { //do:ignore a call may run out of retries, and has one key
				if _, err := counter.Bump(ctx); err == nil {
					break
				}
			}
		})
		sendertest.Want(t, calls+1)(probe.NewCounterNamespace(do.InProcess(f.dispatcher)).GetByName("a").Bump(t.Context()))
	})
}

func TestTurns(t *testing.T) {
	bubble(t, "one call at a time, and objects in parallel", func(t *testing.T) {
		errs, took := newFarm().tours(t, "a", "a", "a", "b", "c")
		equal(t, "errors", errors.Join(errs...), nil)
		equal(t, "time", took, 3*time.Second)
	})
	bubble(t, "a cycle fails at once", func(t *testing.T) {
		for _, tour := range []string{"aa", "aba", "abcb"} {
			errs, took := newFarm().tours(t, tour)
			equal(t, "names the cycle", strings.Contains(fmt.Sprint(errs[0]), "cycle"), true)
			equal(t, "time", took, time.Duration(len(tour)-1)*time.Second)
		}
	})
	bubble(t, "a deadlock ends", func(t *testing.T) {
		errs, took := newFarm().tours(t, "ab", "ba")
		equal(t, "names the overload", strings.Contains(fmt.Sprint(errs), "overloaded"), true)
		if took > 7*time.Second {
			t.Errorf("took %v", took)
		}
	})
	bubble(t, "a call that outlives its object's turn is no cycle", func(t *testing.T) {
		var counters *probe.CounterNamespace
		errs := make(chan error)
		counters = probe.NewCounterNamespace(do.InProcess(probe.NewCounterObjects(func(context.Context, string) (probe.Counter, error) {
			return &probe.Count{OnVisit: func(ctx context.Context, _ []string) error {
				time.AfterFunc(time.Second, func() { errs <- sendertest.Err(counters.GetByName("a").Bump(context.WithoutCancel(ctx))) })
				return nil
			}}, nil
		}, ledger.NewMemory())))
		equal(t, "errors", errors.Join(counters.GetByName("a").Visit(t.Context(), nil), <-errs), nil)
	})
	bubble(t, "the queue is bounded", func(t *testing.T) {
		errs, _ := newFarm(do.ObjectQueue(2, time.Minute)).tours(t, "a", "a", "a", "a")
		equal(t, "errors", errors.Join(errs[:3]...), nil)
		sendertest.WantClass(t, errs[3], do.ErrNotRun, do.ErrOverloaded)
	})
	bubble(t, "a call that gives up waiting keeps its key", func(t *testing.T) {
		f, ctx := newFarm(do.ObjectQueue(2, time.Millisecond)), do.WithKey(t.Context(), "k")
		go func() { equal(t, "the first call", f.tour(t.Context(), "a"), nil) }()
		time.Sleep(time.Millisecond)
		sendertest.WantClass(t, sendertest.Err(f.GetByName("a").Bump(ctx)), do.ErrNotRun, do.ErrOverloaded)
		time.Sleep(time.Second)
		sendertest.Want(t, 1)(f.GetByName("a").Bump(ctx))
	})
}

func TestOpeningAndClosing(t *testing.T) {
	bubble(t, "closed when idle, and at shutdown", func(t *testing.T) {
		f := newFarm()
		for n := 1; n <= 3; n++ {
			sendertest.Want(t, n)(f.GetByName("a").Bump(t.Context()))
			time.Sleep(59 * time.Second)
		}
		equal(t, "closes", f.closes.Load(), 0)
		time.Sleep(2 * time.Second)
		equal(t, "closes", f.closes.Load(), 1)
		sendertest.Want(t, 1)(f.GetByName("a").Bump(t.Context()))
		equal(t, "Shutdown", f.dispatcher.Shutdown(t.Context()), nil)
		equal(t, "closes", f.closes.Load(), 2)
	})
	bubble(t, "a bounded number stay open", func(t *testing.T) {
		f := newFarm(do.OpenObjects(3, time.Hour))
		for i := range 100 {
			sendertest.Want(t, 1)(f.GetByName(fmt.Sprint(i)).Bump(t.Context()))
			sendertest.Want(t, i+1)(f.GetByName("in use").Bump(t.Context()))
		}
		equal(t, "open", f.opens.Load()-f.closes.Load(), 3)
		errs, _ := f.tours(t, "a", "b", "c", "d")
		equal(t, "errors", errors.Join(errs[:3]...), nil)
		sendertest.WantClass(t, errs[3], do.ErrNotRun, do.ErrOverloaded)
	})
	bubble(t, "a failed open poisons neither object nor key", func(t *testing.T) {
		f, ctx := newFarm(), do.WithKey(t.Context(), "k")
		for _, c := range []struct {
			open     func() error
			code     string
			attempts int
		}{
			{func() error { return probe.ErrDeclined }, "method_error", 1},
			{func() error { return do.TryAgain(errBroken, 0) }, "unavailable", 5},
			{func() error { panic("in open") }, "panic", 1},
		} {
			f.beforeOpen = c.open
			err := sendertest.Err(f.GetByName("a").Bump(ctx))
			sendertest.WantClass(t, err, do.ErrNotRun)
			sendertest.WantFailure(t, err, c.code, c.attempts)
		}
		f.beforeOpen = func() error { return nil }
		sendertest.Want(t, 1)(f.GetByName("a").Bump(ctx))
	})
}

func TestObjectIDs(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		f := newFarm()
		var stored, foreign do.ObjectID
		text, err := json.Marshal(f.IDFromName("a/b \xff"))
		if err := errors.Join(err, json.Unmarshal(text, &stored), foreign.UnmarshalText([]byte("cart.Cart/a"))); err != nil {
			t.Fatal(err)
		}
		sendertest.Want(t, 1)(f.GetByName("a/b \xff").Bump(t.Context()))
		sendertest.Want(t, 2)(f.Get(stored).Bump(t.Context()))
		sendertest.Want(t, 1)(f.Get(f.NewUniqueID()).Bump(t.Context()))
		sendertest.Want(t, 1)(f.Get(f.NewUniqueID()).Bump(t.Context()))
		equal(t, "text that is no id is refused", stored.UnmarshalText([]byte("ann")) != nil, true)

		for want, counter := range map[string]probe.Counter{
			"name is empty":                     f.GetByName(""),
			"has 256 bytes":                     f.GetByName(strings.Repeat("n", 256)),
			`belongs to the namespace "cart.Ca`: f.Get(foreign),
			"the object id is zero":             f.Get(do.ObjectID{}),
			"maxRetries is 11":                  f.GetByName("a", do.MaxRetries(11)),
		} {
			err := sendertest.Err(counter.Bump(t.Context()))
			if sendertest.WantClass(t, err, do.ErrNotRun); !strings.Contains(err.Error(), want) {
				t.Errorf("got %q, want %q in it", err, want)
			}
		}
		equal(t, "sends", f.link.Sends(), 4)
		wantProblem(t, answer(f.dispatcher, post("/probe.Counter/Bump", "k", "{}")), 400, "bad_request", "name is empty")
	})
}

func TestADuplicateOutwaitsTheQueuesBound(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		f := newFarm(do.ObjectQueue(2, time.Millisecond))
		ctx := do.WithKey(t.Context(), "k")
		go func() { equal(t, "the first", f.tour(ctx, "a"), nil) }()
		began := time.Now()
		synctest.Wait()
		wantProblem(t, answer(f.dispatcher, post("/probe.Counter/Visit", "k", `{"names":[]}`, "Do-Object", "a")), 409, "in_progress", "")
		equal(t, "the duplicate", f.tour(ctx, "a"), nil)
		equal(t, "time", time.Since(began), time.Second)
	})
}
