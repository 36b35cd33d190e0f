package flow_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func TestManagingRuns(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		e := r.open(flow.Process("first"))
		// Two closures of one function literal, which DBOS would take for one.
		register := func(name string) *flow.Orchestrator[string, string] {
			return flow.Register(e, name, func(ctx context.Context, in string) (string, error) {
				switch in {
				case "sleep":
					return "", flow.Sleep(ctx, time.Hour)
				case "stop":
					panic("bad \x00 bytes \xff")
				}
				receipt, err := r.bank.Charge(ctx, in)
				return name + " " + receipt + "\x00", err
			})
		}
		one, other := register("one"), register("other")
		must(t, e.Launch())
		list := func(f flow.Filter) (lines []string) {
			runs, err := e.Runs(r.ctx, f)
			must(t, err)
			for _, run := range runs {
				lines = append(lines, strings.TrimSpace(fmt.Sprint(run.ID, " ", run.Status, " ", run.Reason)))
			}
			return lines
		}

		const id = `ada'; --%_ é`
		var starts sync.WaitGroup
		for range 8 {
			starts.Go(func() {
				err := one.Start(r.ctx, id, "ada")
				if got, failed := one.Await(r.ctx, id); err != nil || got != "one receipt ada\x00" {
					t.Errorf("got %q, %v, %v", got, err, failed)
				}
			})
		}
		starts.Wait()
		must(t, one.Start(r.ctx, id, "ada"))
		r.wantEffects("charge ada")
		_, awaited := other.Await(r.ctx, id)
		for _, err := range []error{one.Start(r.ctx, id, "bob"), other.Start(r.ctx, id, "ada"), awaited} {
			if !errors.Is(err, flow.ErrIDReused) {
				t.Errorf("got %v, want ErrIDReused", err)
			}
		}

		for _, in := range []string{"declined", "stop", "sleep"} {
			time.Sleep(2 * time.Millisecond) // runs are dated to the millisecond
			must(t, other.Start(r.ctx, in, in))
			if in != "sleep" {
				_, err := other.Await(r.ctx, in)
				wantError(t, err, in)
			}
		}
		wantList(t, "all", list(flow.Filter{Process: "first"}), id+" succeeded", "declined failed", "stop stopped panic: bad \uFFFD bytes \uFFFD", "sleep running")
		wantList(t, "by status", list(flow.Filter{Status: flow.Failed}), "declined failed")
		wantList(t, "by name", list(flow.Filter{Orchestrator: "one"}), id+" succeeded")
		wantList(t, "a page", list(flow.Filter{Offset: 1, Limit: 1}), "declined failed")
		wantList(t, "the rest", list(flow.Filter{Offset: 3}), "sleep running")
		wantList(t, "elsewhere", list(flow.Filter{Process: "second"}))

		wantError(t, e.Delete(r.ctx, "sleep"), "stop it before")
		must(t, errors.Join(e.Stop(r.ctx, "sleep"), e.Stop(r.ctx, id), e.Resume(r.ctx, id)))
		wantList(t, "stopped", list(flow.Filter{ID: "sleep"}), "sleep stopped by Engine.Stop")
		wantList(t, "left alone", list(flow.Filter{ID: id}), id+" succeeded")
		must(t, e.Resume(r.ctx, "sleep"))
		wantList(t, "resumed", list(flow.Filter{ID: "sleep"}), "sleep running")

		must(t, e.Delete(r.ctx, id))
		_, awaited = one.Await(r.ctx, id)
		_, read := e.History(r.ctx, id)
		for _, err := range []error{awaited, read, e.Resume(r.ctx, id), e.Stop(r.ctx, id), e.Delete(r.ctx, id)} {
			if !errors.Is(err, flow.ErrNotFound) {
				t.Errorf("got %v, want ErrNotFound", err)
			}
		}
		if ids, err := e.TakeOver(r.ctx, "nobody"); ids != nil || err != nil {
			t.Errorf("took over %q, %v", ids, err)
		}
	})
}

func TestADeletedRunsIDGetsNewKeys(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		r.start(func(ctx context.Context, _ string) (string, error) {
			return "", errors.Join(r.bank.Refund(ctx, "ada"), r.bank.Mail(ctx, flow.NewID(ctx)))
		})
		r.wantResult("")
		must(t, r.engine.Delete(r.ctx, "run"))
		must(t, r.orchestrator.Start(r.ctx, "run", "in"))
		r.wantResult("")
		if effects := r.server.noted(); len(effects) != 4 {
			t.Errorf("got the effects %q, want both twice", effects)
		}
	})
}

// The process that was taken for dead has a call in flight, and wakes up late.
func TestTakingOverFromAProcessThatLives(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		var steps atomic.Int32
		ended := make(chan struct{}, 2)
		fn := func(ctx context.Context, in string) (string, error) {
			defer func() { ended <- struct{}{} }()
			receipt, _ := r.charge(ctx, in)
			_, _ = flow.Step(ctx, "count", func(context.Context) (int32, error) { return steps.Add(1), nil })
			return receipt, r.bank.Refund(ctx, "ada")
		}
		wake := make(chan struct{})
		r.inject(func(_ context.Context, _ *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
			r.inject(nil)
			r.reached <- struct{}{}
			<-wake
			return deliver(), nil
		})
		r.launch(fn, flow.Process("a"))
		must(t, r.orchestrator.Start(r.ctx, "run", "in"))
		r.awaitReached()

		r.launch(fn, flow.Process("b"))
		if runs, _ := r.engine.Runs(r.ctx, flow.Filter{Process: "a", Status: flow.Running}); len(runs) != 1 || len(r.sent()) != 1 {
			t.Fatalf("a has the runs %+v; launching b should have left them alone", runs)
		}
		ids, err := r.engine.TakeOver(r.ctx, "a")
		must(t, err)
		wantList(t, "taken over", ids, "run")
		r.wantResult("receipt ada")
		close(wake)
		<-ended
		<-ended
		r.wantEffects("charge ada", "refund ada")
		if steps.Load() != 1 || len(r.sent()) != 3 || r.logged() != "" {
			t.Errorf("the step ran %d times, and %d attempts were sent; want 1 and 3\n%s", steps.Load(), len(r.sent()), r.logged())
		}
	})
}

func TestAStoppedRunBeginsNoStep(t *testing.T) {
	r := newRig(t)
	proceed, ended := make(chan struct{}), make(chan struct{})
	r.start(func(ctx context.Context, in string) (string, error) {
		defer close(ended)
		r.reached <- struct{}{}
		<-proceed
		return r.charge(ctx, in)
	})
	r.awaitReached()
	must(t, r.open().Stop(r.ctx, "run")) // from another process
	close(proceed)
	<-ended
	r.wantStopped("by Engine.Stop")
	r.wantEffects()
}

func TestARunOutlastsItsDatabaseBeingDown(t *testing.T) {
	t.Parallel()
	server := testserver.StartPostgres(t)
	r := rigOn(t, server.NewDatabase(t))
	killed := make(chan struct{})
	r.inject(func(_ context.Context, _ *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
		r.inject(nil)
		r.reached <- struct{}{}
		<-killed
		return deliver(), nil
	})
	r.start(r.charge)
	r.awaitReached()
	server.Kill()
	close(killed)

	brief, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer cancel()
	_, awaited := r.orchestrator.Await(brief, "run")
	if !errors.Is(awaited, context.DeadlineExceeded) {
		t.Errorf("got %v, want the deadline", awaited)
	}
	must(t, server.Start())
	r.wantResult("receipt ada")
	r.wantEffects("charge ada")
}

func TestTheStartersContextIsNotTheRuns(t *testing.T) {
	r := newRig(t)
	r.launch(func(ctx context.Context, in string) (string, error) {
		<-r.reached
		return r.charge(ctx, in)
	})
	ctx, cancel := context.WithCancel(do.WithKey(r.ctx, "the starter's"))
	must(t, r.orchestrator.Start(ctx, "run", "in"))
	cancel()
	r.reached <- struct{}{}
	r.wantResult("receipt ada")
	if key := r.sent()[0].Key; key == "the starter's" {
		t.Error("the run inherited the key")
	}
}

func TestClosingEndsAnAwait(t *testing.T) {
	r := newRig(t)
	r.inject(r.holdReply)
	r.start(r.charge)
	r.awaitReached()
	awaited := make(chan error)
	go func() {
		_, err := r.await()
		awaited <- err
	}()
	must(t, r.engine.Close())
	wantError(t, <-awaited, "the engine is closed")
	wantError(t, r.orchestrator.Start(r.ctx, "late", ""), "the engine is closed")
	wantError(t, r.engine.Launch(), "the engine is closed")
}

func TestAMisspeltDatabaseIsNotCreated(t *testing.T) {
	t.Parallel()
	dsn := strings.Replace(testserver.SharedPostgres(t).NewDatabase(t), "?", "_typo?", 1)
	_, err := flow.OpenPostgres(t.Context(), dsn, flow.WithLogger(slog.New(slog.DiscardHandler)))
	wantError(t, err, "_typo", "does not exist")
}

func TestBadInput(t *testing.T) {
	r := newRig(t)
	dir, quiet := t.TempDir(), flow.WithLogger(slog.New(slog.DiscardHandler))
	notADatabase := filepath.Join(dir, "notes.txt")
	must(t, os.WriteFile(notADatabase, []byte(strings.Repeat("some notes\n", 100)), 0o600))
	open := func(where string, opts ...flow.Option) error {
		e, err := openStore(r.ctx, where, append(opts, quiet)...)
		if err == nil {
			err = e.Close()
		}
		return err
	}
	wantError(t, open(""), "not the path of a file")
	wantError(t, open(":memory:"), "not the path of a file")
	wantError(t, open(notADatabase), "notes.txt", "not a database")
	wantError(t, open(filepath.Join(dir, "missing", "runs.db")), "missing", "unable to open")
	wantError(t, open(r.where, flow.Process("")), "flow.Process is empty")
	wantError(t, open(r.where, flow.WithLogger(nil)), "the logger is nil")
	wantError(t, open(r.where, flow.Sentinel("a", nil)), `"a" is nil`)
	wantError(t, open(r.where, flow.ErrorType[error]("a")), "is an interface")
	wantError(t, open(r.where, flow.Sentinel("a", ErrDeclined), flow.ErrorType[*LimitError]("a")), "declared twice")

	odd := filepath.Join(dir, "a b#c%41&.db")
	must(t, open(odd))
	_, err := os.Stat(odd)
	must(t, err)

	for _, rest := range []string{"/db", "/db?sslmode=nonsense"} {
		if err := open("postgres://user:secret@" + testserver.FreeAddr(t) + rest); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want an error without the password", err)
		}
	}

	r.launch(r.charge)
	wantError(t, r.orchestrator.Start(r.ctx, "", ""), "id is empty")
	wantError(t, r.orchestrator.Start(r.ctx, strings.Repeat("x", 256), ""), "the limit is 255")
	wantError(t, r.orchestrator.Start(r.ctx, "a\x00", ""), "NUL")
	wantError(t, r.orchestrator.Start(r.ctx, "run", "\xff"), "not valid UTF-8")
	_, err = r.engine.Runs(r.ctx, flow.Filter{Status: "asleep"})
	wantError(t, err, "unknown status")
	_, err = r.engine.TakeOver(r.ctx, "")
	wantError(t, err, "is empty")
	for name, want := range map[string]string{"": "is empty", "test": "registered already", "late": "after Launch"} {
		func() {
			defer func() { wantError(t, fmt.Errorf("%v", recover()), want) }()
			flow.Register(r.engine, name, r.charge)
		}()
	}
}

// DBOS polls the database as it starts, and logs an error for a poll that closing
// interrupts. Not every closing does that, so the test goes on until one has.
func TestClosingLogsNothing(t *testing.T) {
	r := newRig(t)
	watcher := &errorWatcher{Handler: slog.NewTextHandler(r, nil), asked: new(atomic.Bool)}
	r.eventually("an interrupted poll", func() bool {
		r.launch(r.charge, flow.WithLogger(slog.New(watcher)))
		must(t, r.engine.Close())
		return watcher.asked.Load()
	})
	if logged := r.logged(); logged != "" {
		t.Errorf("logged:\n%s", logged)
	}
}

// An errorWatcher notes that something was about to log an error, even if the
// engine then drops it.
type errorWatcher struct {
	slog.Handler
	asked *atomic.Bool
}

func (w *errorWatcher) Enabled(ctx context.Context, level slog.Level) bool {
	if level >= slog.LevelError {
		w.asked.Store(true)
	}
	return w.Handler.Enabled(ctx, level)
}

func (w *errorWatcher) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &errorWatcher{w.Handler.WithAttrs(attrs), w.asked}
}

func TestStartBeforeLaunch(t *testing.T) {
	e, err := flow.OpenSQLite(t.Context(), t.TempDir()+"/runs.db")
	must(t, err)
	defer e.Close()
	o := flow.Register(e, "test", func(context.Context, string) (string, error) { return "", nil })
	wantError(t, o.Start(t.Context(), "run", ""), "call Engine.Launch before Start")
}
