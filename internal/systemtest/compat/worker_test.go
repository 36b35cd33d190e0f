package compat

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/flow"
)

func TestRunsMoveBetweenAReleasedWorkerAndTodays(t *testing.T) {
	dsn := testserver.SharedPostgres(t).NewDatabase(t)
	released := checkout.Shell{}.Command(t, buildProgram(t, extractRelease(t), "testdata/worker"), dsn)
	released.Stderr = t.Output()
	stdin, err := released.StdinPipe()
	must(t, err)
	stdout, err := released.StdoutPipe()
	must(t, err)
	must(t, released.Start())
	t.Cleanup(func() { _ = released.Wait() })
	_, err = fmt.Fscanln(stdout, new(string))
	must(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	holding := make(chan struct{})
	launch := func(opts ...flow.Option) (*flow.Engine, *flow.Orchestrator[string, string]) {
		e, err := flow.OpenPostgres(ctx, dsn, opts...)
		must(t, err)
		t.Cleanup(func() { must(t, e.Close()) })
		relay := flow.Register(e, "relay", func(ctx context.Context, id string) (string, error) {
			first, _ := flow.Step(ctx, "first", func(context.Context) (string, error) { return "today", nil })
			return flow.Step(ctx, "second", func(ctx context.Context) (string, error) {
				if id == "handed over" {
					close(holding)
					<-ctx.Done()
				}
				return first + " then today", nil
			})
		})
		must(t, e.Launch())
		return e, relay
	}
	front, runs := launch(flow.StartOnly())
	want := func(id, want string) {
		t.Helper()
		if got, err := runs.Await(ctx, id); got != want || err != nil {
			t.Fatalf("the run %q ended with %q, %v; want %q", id, got, err, want)
		}
	}
	must(t, runs.Start(ctx, "queued", "queued"))
	want("queued", "released then released")

	leaving, relay := launch(flow.Process("leaving"))
	must(t, relay.Start(ctx, "handed over", "handed over"))
	<-holding
	must(t, leaving.HandOver(ctx))
	want("handed over", "today then released")

	must(t, stdin.Close())
	must(t, released.Wait())
	launch(flow.Process("staying"))
	_, err = front.TakeOver(ctx, "released")
	must(t, err)
	want("stuck", "released then today")
}
