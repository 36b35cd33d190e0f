package outboxtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
)

func echo(_ context.Context, in string) (string, error) { return in, nil }

func wantResult(t *testing.T, ctx context.Context, o *flow.Orchestrator[string, string], id, want string) {
	t.Helper()
	if got, err := o.Await(ctx, id); got != want || err != nil {
		t.Errorf("run %s: got %q, %v; want %q", id, got, err, want)
	}
}

func TestARunStartsOnlyIfTheMethodsWritesCommit(t *testing.T) {
	onBothStores(t, func(t *testing.T, ctx context.Context, where string) {
		s := newSite(t, where)
		o, other := flow.Register(s.engine, "echo", echo), flow.Register(s.engine, "other", echo)
		for id, end := range map[string]script{
			"committed":  func(context.Context) error { return nil },
			"kept":       func(ctx context.Context) error { ledger.KeepWrites(ctx); return ErrDeclined },
			"declared":   func(context.Context) error { return ErrDeclined },
			"undeclared": func(context.Context) error { return errors.New("broken") },
			"panicked":   func(context.Context) error { panic("broken") },
		} {
			_ = s.in(ctx, "ann", func(ctx context.Context) error {
				if err := o.StartTx(ctx, id, id); err != nil {
					t.Error(err)
				}
				return end(ctx)
			})
		}
		// A taken id leaves the transaction usable.
		must(t, s.in(ctx, "ann", func(ctx context.Context) error {
			for _, err := range []error{o.StartTx(ctx, "committed", "else"), other.StartTx(ctx, "committed", "committed")} {
				if !errors.Is(err, flow.ErrIDReused) {
					t.Errorf("got %v, want ErrIDReused", err)
				}
			}
			wantError(t, o.StartTx(ctx, "nul\x00", ""), "NUL")
			return errors.Join(o.StartTx(ctx, "committed", "committed"), o.StartTx(ctx, "after", "after"))
		}))
		must(t, s.engine.Launch())
		for _, id := range []string{"committed", "kept", "after"} {
			wantResult(t, ctx, o, id, id)
		}
		if runs := s.runs(t, flow.Filter{}); len(runs) != 3 {
			t.Errorf("a rollback left a run: %+v", runs)
		}
	})
}

func TestARunStartsAtItsTime(t *testing.T) {
	onBothStores(t, func(t *testing.T, ctx context.Context, where string) {
		s := newSite(t, where)
		o := flow.Register(s.engine, "clock", func(ctx context.Context, _ string) (time.Time, error) {
			began := flow.Now(ctx)
			_, err := flow.Step(ctx, "first", func(ctx context.Context) (bool, error) { return true, ctx.Err() })
			return began, err
		})
		must(t, s.engine.Launch())
		soon, far := time.Now().Add(2*time.Second).Truncate(time.Millisecond), time.Now().Add(time.Hour)
		must(t, s.in(ctx, "ann", func(ctx context.Context) error {
			return errors.Join(o.StartTxAt(ctx, "soon", "", soon), o.StartTxAt(ctx, "far", "", far), o.StartTxAt(ctx, "cancelled", "", far))
		}))
		must(t, s.engine.Stop(ctx, "far"))
		must(t, s.engine.Resume(ctx, "far"))
		must(t, s.engine.Cancel(ctx, "cancelled"))
		if _, err := o.Await(ctx, "cancelled"); !errors.Is(err, context.Canceled) {
			t.Errorf("the cancelled run ended with %v", err)
		}
		if began, err := o.Await(ctx, "soon"); err != nil || began.Before(soon) {
			t.Errorf("the run for %v began at %v: %v", soon, began, err)
		}
		if r := s.runs(t, flow.Filter{ID: "far"})[0]; r.Status != flow.Running || r.Due.Sub(far).Abs() > time.Minute {
			t.Errorf("the resumed run does not wait for %v: %+v", far, r)
		}
	})
}

func TestASignalArrivesOnlyIfTheMethodsWritesCommit(t *testing.T) {
	onBothStores(t, func(t *testing.T, ctx context.Context, where string) {
		s := newSite(t, where)
		o := flow.Register(s.engine, "listen", func(ctx context.Context, _ string) (string, error) {
			first, err1 := flow.Wait[string](ctx, "word")
			second, err2 := flow.Wait[string](ctx, "word")
			return first + " " + second, cmp.Or(err1, err2)
		})
		must(t, s.engine.Launch())
		signal := func(key, word string, end error) error {
			return s.in(ctx, "ann", func(ctx context.Context) error {
				return cmp.Or(s.engine.SignalTx(do.WithKey(ctx, key), "run", "word", word), end)
			})
		}
		must(t, s.in(ctx, "ann", func(ctx context.Context) error {
			if err := s.engine.SignalTx(ctx, "run", "word", "early"); !errors.Is(err, flow.ErrNotFound) {
				t.Errorf("got %v, want ErrNotFound", err)
			}
			return errors.Join(o.StartTx(ctx, "run", ""), s.engine.SignalTx(do.WithKey(ctx, "1"), "run", "word", "one"))
		}))
		must(t, signal("1", "one", nil))
		if err := signal("2", "undone", ErrDeclined); !errors.Is(err, ErrDeclined) {
			t.Fatal(err)
		}
		must(t, signal("2", "two", nil))
		wantResult(t, ctx, o, "run", "one two")
		wantError(t, signal("3", "late", nil), flow.ErrFinished.Error())
	})
}

func TestTheTransactionMustBeInTheEnginesDatabase(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newSite(t, newFile(t))
	o := flow.Register(s.engine, "echo", echo)
	start := func(ctx context.Context) error { return o.StartTx(ctx, "run", "") }
	wantError(t, start(ctx), "has no transaction")
	wantError(t, s.engine.SignalTx(ctx, "run", "word", 1), "has no transaction")
	wantError(t, newSite(t, newFile(t)).in(ctx, "ann", start), "another engine")

	bare, err := openStore(ctx, newFile(t))
	must(t, err)
	defer bare.Close()
	objects := NewAccountObjects(func(context.Context, string) (Account, error) { return account{s, "ann"}, nil }, bare)
	d := NewAccountNamespace(do.InProcess(objects)).GetByName("ann")
	wantError(t, d.Do(ctx, s.keep(start)), "open the engine on the ledger's own SQLite file")
	wantError(t, d.Do(ctx, s.keep(flow.ClearAlarm)), "give it to flow.RegisterAlarms")
}

// Without prepared statements pgx must guess each parameter's type.
func TestTheOutboxWorksInEveryQueryMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, fmt.Sprint(newDatabase(t), "&default_query_exec_mode=", mode))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			o := flow.Register(s.engine, "listen", func(ctx context.Context, _ string) (string, error) { return flow.Wait[string](ctx, "word") })
			s.onAlarm = func(ctx context.Context, name string) error {
				return errors.Join(o.StartTx(ctx, "run", ""), s.engine.SignalTx(ctx, "run", "word", name))
			}
			must(t, s.engine.Launch())
			must(t, s.in(ctx, "ann", func(ctx context.Context) error { return flow.SetAlarm(ctx, time.Now()) }))
			s.awaitIdle(t, ctx)
			wantResult(t, ctx, o, "run", "ann")
		})
	}
}

// The method outlasts the 5 seconds for which the engine's connection waits for the file.
func TestARunWaitsOutASlowMethodOnSQLite(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, began, locked := newSite(t, newFile(t)), make(chan struct{}), make(chan struct{})
	o := flow.Register(s.engine, "step", func(ctx context.Context, in string) (string, error) {
		return flow.Step(ctx, "until the file is locked", func(context.Context) (string, error) {
			close(began)
			<-locked
			return in, nil
		})
	})
	must(t, s.engine.Launch())
	must(t, o.Start(ctx, "run", "in"))
	<-began
	must(t, s.in(ctx, "ann", func(context.Context) error {
		close(locked)
		time.Sleep(11 * time.Second)
		return nil
	}))
	wantResult(t, ctx, o, "run", "in")
}
