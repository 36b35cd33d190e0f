package flow_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/flow"
)

var (
	shortLease   = flow.Lease(500 * time.Millisecond)
	endlessLease = flow.Lease(time.Hour)
)

func (r *rig) runs(f flow.Filter) []flow.Run {
	r.Helper()
	runs, err := r.engine.Runs(r.ctx, f)
	must(r.T, err)
	return runs
}

func TestTheLivingContinueADeadProcesssRuns(t *testing.T) {
	for name, survivor := range map[string]string{"another name": "b", "the same name": "a"} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(t *testing.T, where string) {
				r := rigOn(t, where)
				r.launch(r.charge, flow.Process(survivor), shortLease)
				living := r.orchestrator
				r.options = []flow.Option{flow.Process("a"), shortLease}
				r.inject(r.holdReply)
				r.start(r.charge)
				r.awaitReached()
				r.inject(nil)
				must(t, r.engine.Close())
				r.orchestrator = living
				r.wantResult("receipt ada")
				r.wantEffects("charge ada")
			})
		})
	}
}

func TestHandingOverDoesNotWaitForTheLease(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		r.inject(r.holdReply)
		r.options = []flow.Option{flow.Process("a"), endlessLease}
		r.start(r.charge)
		r.awaitReached()
		r.inject(nil)
		leaving := r.engine
		r.launch(r.charge, flow.Process("b"))
		must(t, r.open().HandOver(r.ctx)) // it has a's name, and was never launched
		if runs := r.runs(flow.Filter{Process: "a"}); len(runs) != 1 || len(r.sent()) != 1 {
			t.Fatalf("a has the runs %+v, and should have kept its one", runs)
		}
		must(t, leaving.HandOver(r.ctx))
		r.wantResult("receipt ada")
		r.wantEffects("charge ada")
		wantError(t, leaving.HandOver(r.ctx), "the engine is closed")
	})
}

func TestARunWaitsForABuildThatCanDriveIt(t *testing.T) {
	for name, unableAs := range map[string]string{"taken over": "b", "restarted": "a"} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(t *testing.T, where string) {
				r := rigOn(t, where)
				r.options = []flow.Option{flow.Process("a"), shortLease}
				r.inject(r.holdReply)
				r.interrupt(r.charge)
				r.inject(nil)
				r.engine = r.open(flow.Process(unableAs))
				flow.Register(r.engine, "other", r.charge)
				must(t, r.engine.Launch())
				r.eventually("a reason", func() bool {
					time.Sleep(50 * time.Millisecond)
					return strings.Contains(r.runs(flow.Filter{Status: flow.Running})[0].Reason, `has registered "test"`)
				})
				r.launch(r.charge, flow.Process("c"))
				r.wantResult("receipt ada")
			})
		})
	}
}

func TestAStartOnlyProcessDrivesNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		r.launch(func(context.Context, string) (string, error) { return "driven by the starter", nil }, flow.Process("web"), flow.StartOnly())
		starter := r.orchestrator
		must(t, errors.Join(starter.Start(r.ctx, "run", "in"), starter.Start(r.ctx, "run", "in")))
		if err := starter.Start(r.ctx, "run", "other"); !errors.Is(err, flow.ErrIDReused) {
			t.Errorf("got %v, want ErrIDReused", err)
		}
		r.launch(r.charge, flow.Process("worker"))
		r.orchestrator = starter
		r.wantResult("receipt ada")
	})
}

func TestABusyProcessSharesTheRunsThatItStarts(t *testing.T) {
	r := newRig(t)
	sleep := func(ctx context.Context, _ string) (string, error) { return "", flow.Sleep(ctx, time.Hour) }
	r.launch(sleep, flow.Process("idle"), endlessLease)
	r.launch(sleep, flow.Process("busy"), endlessLease)
	n := 0
	r.eventually("a run on the idle process", func() bool {
		n++
		must(t, r.orchestrator.Start(r.ctx, fmt.Sprint(n), ""))
		time.Sleep(20 * time.Millisecond)
		return len(r.runs(flow.Filter{Process: "idle", Limit: 1})) > 0
	})
}

func TestARunShowsItsInputErrorAndEnd(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		r.start(func(ctx context.Context, _ string) (string, error) {
			r.pause(ctx)
			return "", nil
		})
		r.awaitReached()
		if run := r.runs(flow.Filter{})[0]; run.Input != `"in"` || run.Error != "" || !run.Ended.IsZero() {
			t.Errorf("got %+v while it was running", run)
		}
		r.deploy(func(ctx context.Context, _ string) (string, error) {
			r.pause(ctx)
			return "", errors.New("out of stock")
		})
		_, err := r.await()
		wantError(t, err, "out of stock")
		if run := r.runs(flow.Filter{})[0]; run.Input != `"in"` || run.Error != "out of stock" || run.Ended.Before(run.Started) {
			t.Errorf("got %+v once it had failed", run)
		}
	})
}

func TestRetentionDeletesOnlyFinishedRuns(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		r.launch(func(ctx context.Context, in string) (string, error) {
			switch in {
			case "stopped":
				panic(in)
			case "running":
				return "", flow.Sleep(ctx, time.Hour)
			case "failed":
				return "", errors.New(in)
			}
			return "", nil
		}, flow.Retention(time.Second))
		for _, id := range []string{"running", "stopped", "failed", "succeeded"} {
			must(t, r.orchestrator.Start(r.ctx, id, id))
			if id != "running" {
				_, _ = r.orchestrator.Await(r.ctx, id)
			}
		}
		r.eventually("the deletion", func() bool { return len(r.runs(flow.Filter{})) <= 2 })
		if len(r.runs(flow.Filter{ID: "running"})) != 1 || len(r.runs(flow.Filter{ID: "stopped"})) != 1 {
			t.Errorf("the runs that are left are %+v", r.runs(flow.Filter{}))
		}
	})
}

func TestBadDurationsAreRefused(t *testing.T) {
	_, err := flow.OpenSQLite(t.Context(), newFile(t), flow.Lease(15), flow.Retention(-time.Hour))
	wantError(t, err, "flow.Lease: 15ns is less than 100ms", "flow.Retention: -1h0m0s is less than a second")
}
