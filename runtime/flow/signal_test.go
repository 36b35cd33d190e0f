package flow_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func (r *rig) signal(name string, value any) {
	r.Helper()
	must(r.T, r.engine.Signal(r.ctx, "run", name, value))
}

// awaitStep waits until the history has a step with the name.
func (r *rig) awaitStep(name string) {
	r.Helper()
	r.eventually(name, func() bool {
		return slices.ContainsFunc(r.history(), func(e flow.Entry) bool { return strings.HasPrefix(e.Name, name) })
	})
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func waitFor(name string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) { return flow.Wait[string](ctx, name) }
}

func TestSignalsAreReadOnceAndInOrder(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		fn := func(ctx context.Context, _ string) (string, error) {
			first, _ := flow.Wait[string](ctx, "word")
			r.pause(ctx)
			second, _ := flow.Wait[string](ctx, "word")
			third, _ := flow.Wait[string](ctx, "word")
			last, err := flow.Wait[string](ctx, "last")
			return first + second + third + last, err
		}
		r.start(fn)
		keyed := do.WithKey(r.ctx, "k")
		must(t, r.engine.Signal(keyed, "run", "word", "a"))
		r.awaitReached()
		must(t, r.engine.Signal(keyed, "run", "word", "a"))
		wantIs(t, r.engine.Signal(keyed, "run", "word", "z"), do.ErrKeyReused)
		r.signal("word", "b")
		r.signal("word", "c")
		r.deploy(fn)
		r.awaitStep("flow.Wait last")
		must(t, r.open().Signal(keyed, "run", "last", "!")) // from another process
		r.wantResult("abc!")

		must(t, r.engine.Signal(keyed, "run", "word", "a"))
		wantIs(t, r.engine.Signal(r.ctx, "run", "word", "d"), flow.ErrFinished)
		wantIs(t, r.engine.Cancel(r.ctx, "run"), flow.ErrFinished)
		wantIs(t, r.engine.Signal(r.ctx, "other", "word", "d"), flow.ErrNotFound)
		wantIs(t, r.engine.Cancel(r.ctx, "other"), flow.ErrNotFound)
	})
}

func TestABadSignalIsRefused(t *testing.T) {
	r := newRig(t)
	r.start(func(ctx context.Context, _ string) (string, error) { return flow.Wait[string](ctx, "word") })
	wantError(t, r.engine.Signal(r.ctx, "run", "word", strings.Repeat("x", 1<<20)), "the limit is 1048576")
	wantError(t, r.engine.Signal(r.ctx, "run", "word", struct{ cents int }{995}), "would arrive empty")
	wantError(t, r.engine.Signal(r.ctx, "run", "", "x"), "signal's name")
	wantError(t, r.engine.Signal(do.WithKey(r.ctx, ""), "run", "word", "x"), "do.WithKey")
	r.signal("word", "good")
	r.wantResult("good")
}

func TestASignalOfAnotherTypeStopsTheRunOnce(t *testing.T) {
	r := newRig(t)
	type approval struct{ By string }
	r.start(func(ctx context.Context, _ string) (string, error) {
		a, err := flow.Wait[approval](ctx, "approval")
		return a.By, err
	})
	r.signal("approval", struct{ Cents int }{5})
	r.wantStopped(`the signal "approval" does not fit`, "Cents")
	r.signal("approval", approval{"ada"})
	must(t, r.engine.Resume(r.ctx, "run"))
	r.wantResult("ada")
}

func TestTheEarlierOfSignalAndTimeoutCountsAfterAnOutage(t *testing.T) {
	r := newRig(t)
	deadlines := make(chan time.Time, 2)
	fn := func(ctx context.Context, _ string) (string, error) {
		r.pause(ctx)
		inTime, _ := flow.WaitTimeout[string](ctx, "early", -time.Nanosecond)
		deadline := flow.Now(ctx)
		deadlines <- deadline
		limited, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		_, _ = flow.Wait[string](ctx, "go")
		_, err := flow.Wait[string](limited, "late")
		late, _ := flow.Wait[string](ctx, "late")
		return fmt.Sprint(inTime, " ", errors.Is(err, context.DeadlineExceeded), " ", late), nil
	}
	r.start(fn)
	r.awaitReached()
	r.signal("early", "in time")
	r.deploy(fn)
	<-deadlines
	r.signal("late", "kept")
	r.signal("go", "")
	r.wantResult("in time true kept")
}

func TestATimeoutIsRecorded(t *testing.T) {
	r := newRig(t)
	fn := func(ctx context.Context, _ string) (string, error) {
		_, err := flow.WaitTimeout[string](ctx, "word", time.Millisecond)
		r.pause(ctx)
		return fmt.Sprint(errors.Is(err, context.DeadlineExceeded)), nil
	}
	r.start(fn)
	r.awaitReached()
	r.signal("word", "late")
	r.deploy(fn)
	r.wantResult("true")
	if last := r.history()[2]; last.Name != "unread signal word" || string(last.Result) != `{"result":"late"}` {
		t.Errorf("the history ends with %+v", last)
	}
}

func TestContinueAsNewKeepsSignalsAndTheirKeys(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		fn := func(ctx context.Context, in string) (string, error) {
			switch {
			case len(in) < 4: // two rounds
				word, _ := flow.Wait[string](ctx, "word")
				_, _ = r.bank.Charge(ctx, "ada")
				return "", flow.ContinueAsNew(in + word)
			case len(in) < 4+flow.CompactAfter:
				return "", flow.ContinueAsNew(in + ".")
			}
			r.pause(ctx)
			word, err := flow.Wait[string](ctx, "word")
			last, _ := flow.Wait[string](ctx, "word")
			return strings.TrimRight(in, ".") + word + last, err
		}
		r.start(fn)
		keyed := do.WithKey(r.ctx, "k")
		must(t, r.engine.Signal(keyed, "run", "word", "a"))
		r.signal("word", "b")
		r.signal("word", "c")
		r.awaitReached()
		if n := r.engine.CountRecords(t, "run"); n > 20 {
			t.Errorf("%d records are left", n)
		}
		r.deploy(fn)
		must(t, r.engine.Signal(keyed, "run", "word", "a"))
		r.signal("word", "d")
		r.wantResult("inabcd")
		r.wantEffects("charge ada", "charge ada")
		must(t, r.orchestrator.Start(r.ctx, "run", "in"))
	})
}

func TestWhatARunMayNotDoStopsIt(t *testing.T) {
	t.Parallel()
	inStep := func(ctx context.Context, fn func(context.Context) (string, error)) error {
		_, err := flow.Step(ctx, "s", fn)
		return err
	}
	for reason, misuse := range map[string]func(context.Context, *rig) error{
		"Orchestrator.Start was called in an orchestrator": func(ctx context.Context, r *rig) error { return r.orchestrator.Start(ctx, "x", "") },
		"Orchestrator.Await was called in an orchestrator": func(ctx context.Context, r *rig) error {
			_, err := r.orchestrator.Await(ctx, "x")
			return err
		},
		"Engine.Signal was called in an orchestrator": func(ctx context.Context, r *rig) error { return r.engine.Signal(ctx, "x", "y", 1) },
		"flow.Wait was called inside a flow.Step":     func(ctx context.Context, _ *rig) error { return inStep(ctx, waitFor("x")) },
		"ContinueAsNew does not fit":                  func(context.Context, *rig) error { return flow.ContinueAsNew(1) },
		"would arrive empty": func(ctx context.Context, _ *rig) error {
			//do:ignore the run time must refuse this too
			_, err := flow.Step(ctx, "s", func(context.Context) (struct{ cents int }, error) { return struct{ cents int }{995}, nil })
			return err
		},
		"panic: boom": func(ctx context.Context, _ *rig) error {
			return inStep(ctx, func(ctx context.Context) (string, error) {
				_, err := flow.All(ctx, func(context.Context) (int, error) { panic("boom") })
				return "", err
			})
		},
	} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t)
			r.start(func(ctx context.Context, _ string) (string, error) { return "", misuse(ctx, r) })
			r.wantStopped(reason)
			if i := slices.IndexFunc(r.history(), func(e flow.Entry) bool { return !e.Ended.IsZero() }); i >= 0 {
				t.Errorf("a step has an outcome: %+v", r.history()[i])
			}
		})
	}
}
