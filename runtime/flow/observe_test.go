package flow_test

import (
	"context"
	"errors"
	"testing"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func TestAnObserverSeesHowEachExecutionLeavesItsRun(t *testing.T) {
	r := newRig(t)
	ended := make(chan string, 4)
	r.options = []flow.Option{flow.WithObserver(do.Observer{}), flow.WithObserver(do.Observer{Run: func(info do.RunInfo) func(do.RunResult) {
		if info.Started.IsZero() {
			t.Error("the run has no start time")
		}
		return func(end do.RunResult) { ended <- info.Orchestrator + " " + info.ID + " " + end.Status }
	}})}
	r.inject(r.holdReply)
	r.interrupt(r.charge)
	wantList(t, "closed", []string{<-ended}, "test run running")
	r.deploy(func(context.Context, string) (string, error) { panic("a bug") })
	r.wantStopped("a bug")
	r.mend(func(ctx context.Context, in string) (string, error) {
		if in == "fail" {
			return "", errors.New("out of stock")
		}
		return r.charge(ctx, in)
	})
	r.wantResult("receipt ada")
	must(t, r.orchestrator.Start(r.ctx, "other", "fail"))
	wantList(t, "later", []string{<-ended, <-ended, <-ended}, "test run stopped", "test run succeeded", "test other failed")
}
