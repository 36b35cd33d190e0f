package flow_test

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func TestDivergenceStopsTheRun(t *testing.T) {
	t.Parallel()
	type change = func(context.Context, *rig)
	otherMethod := func(ctx context.Context, r *rig) { _ = r.bank.Refund(ctx, "ada") }
	const (
		methods   = "step 1: the code calls test.Bank.Refund, where the history has test.Bank.Charge"
		arguments = "step 1: the code calls test.Bank.Charge with other arguments"
	)
	for name, c := range map[string]struct {
		change change
		reason string
	}{
		"another method":  {otherMethod, methods},
		"other arguments": {func(ctx context.Context, r *rig) { _, _ = r.bank.Charge(ctx, "bob") }, arguments},
		"another key":     {func(ctx context.Context, r *rig) { _, _ = r.bank.Charge(do.WithKey(ctx, "k"), "ada") }, arguments},
		"another kind":    {func(ctx context.Context, _ *rig) { _ = flow.Sleep(ctx, 0) }, "calls flow.Sleep, where the history has test.Bank.Charge"},
		"left over":       {func(context.Context, *rig) {}, "returned before step 1, where the history has test.Bank.Charge"},
		"recovered": {func(ctx context.Context, r *rig) {
			func() {
				defer func() { _ = recover() }()
				otherMethod(ctx, r)
			}()
			r.server.note("went on")
		}, methods},
		"compensated": {func(ctx context.Context, r *rig) {
			defer r.bank.Mail(context.WithoutCancel(ctx), "sorry") //nolint:errcheck // it never returns
			otherMethod(ctx, r)
		}, methods},
	} {
		// The call in the history is finished, or else was in flight.
		for _, state := range []string{"done", "open"} {
			t.Run(name+"/"+state, func(t *testing.T) {
				r := newRig(t)
				original := func(ctx context.Context, in string) (string, error) {
					receipt, err := r.charge(ctx, in)
					r.pause(ctx)
					return receipt, err
				}
				if state == "open" {
					r.inject(r.holdReply)
				}
				r.interrupt(original)
				r.deploy(func(ctx context.Context, _ string) (string, error) {
					c.change(ctx, r)
					return "swallowed", nil
				})
				r.wantStopped(c.reason)
				r.mend(original)
				r.wantResult("receipt ada")
				r.wantEffects("charge ada")
			})
		}
	}
}

func TestCallsInMapOrderAreCaught(t *testing.T) {
	r := newRig(t)
	inOrder := func(accounts ...string) code {
		return func(ctx context.Context, _ string) (string, error) {
			for _, account := range accounts {
				_, _ = r.bank.Charge(ctx, account)
			}
			return "", nil
		}
	}
	r.inject(r.holdReply)
	r.interrupt(inOrder("ada", "bob"))
	r.deploy(inOrder("bob", "ada"))
	r.wantStopped("step 1", "other arguments")
	r.wantEffects("charge ada")
}

func TestTheOrderWithinAMapArgumentIsNoDivergence(t *testing.T) {
	r := newRig(t)
	echo := func(value any) code {
		return func(ctx context.Context, _ string) (string, error) {
			defer r.pause(ctx)
			_, err := r.bank.Echo(ctx, value)
			return "", err
		}
	}
	r.interrupt(echo(map[string]int{"A": 1, "B": 2}))
	r.deploy(echo(struct{ B, A int }{2, 1}))
	r.wantResult("")
}

func TestARecordedResultThatNoLongerFits(t *testing.T) {
	r := newRig(t)
	r.interrupt(func(ctx context.Context, _ string) (string, error) {
		defer r.pause(ctx)
		return flow.Step(ctx, "read", func(context.Context) (string, error) { return "text", nil })
	})
	r.deploy(func(ctx context.Context, _ string) (string, error) {
		_, err := flow.Step(ctx, "read", func(context.Context) (int, error) { return 1, nil })
		return "", err
	})
	r.wantStopped("step 1: the result of flow.Step read does not fit")
}

func TestARecordedErrorThatIsNoLongerDeclared(t *testing.T) {
	r := newRig(t)
	fn := func(ctx context.Context, _ string) (string, error) {
		_, err := flow.Step(ctx, "check", func(context.Context) (int, error) { return 0, ErrDeclined })
		r.pause(ctx)
		return branchOf(err), nil
	}
	declared := []flow.Option{flow.Sentinel("declined", ErrDeclined)}
	r.options = declared
	r.interrupt(fn)
	r.options = []flow.Option{flow.Sentinel("renamed", ErrDeclined)}
	r.deploy(fn)
	r.wantStopped("step 1", "its error declined is no longer declared")
	r.options = declared
	r.mend(fn)
	r.wantResult("declined, ==")
}

func TestMisuseStopsTheRun(t *testing.T) {
	t.Parallel()
	step := func(ctx context.Context, body func(context.Context)) {
		_, _ = flow.Step(ctx, "step", func(ctx context.Context) (int, error) {
			body(ctx)
			return 0, nil
		})
	}
	for name, c := range map[string]struct {
		misuse func(context.Context, *rig)
		reason string
	}{
		"two goroutines": {func(ctx context.Context, r *rig) {
			errs := make(chan error)
			for range 2 {
				go func() { errs <- r.bank.Refund(ctx, "ada") }()
			}
			for range 2 {
				if err := <-errs; err == nil || !strings.Contains(err.Error(), "flow.All") {
					r.Errorf("the goroutine got %v", err)
				}
			}
		}, "for concurrency use flow.All"},
		"the outer context in a branch": {func(ctx context.Context, r *rig) {
			_, _ = flow.All(ctx, func(context.Context) (string, error) { return r.charge(ctx, "") })
		}, "in a branch the context that it is given"},
		"the outer context in a step": {func(ctx context.Context, r *rig) {
			step(ctx, func(context.Context) { _, _ = r.charge(ctx, "") })
		}, "use the one that the step is given"},
		"plain HTTP": {func(ctx context.Context, r *rig) {
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://127.0.0.1/pay", nil)
			if response, err := do.RoundTripper(nowhere{r.T}).RoundTrip(request); err == nil {
				response.Body.Close()
			}
		}, "POST /pay was made in an orchestrator"},
		"a misconfigured stub": {func(ctx context.Context, r *rig) {
			_ = NewBankClient(do.NewTransport(r), do.MaxRetries(99)).Once(ctx)
		}, "maxRetries is 99"},
		"a result that JSON would alter": {func(ctx context.Context, _ *rig) {
			_, _ = flow.Step(ctx, "read", func(context.Context) (string, error) { return "\xff", nil })
		}, "not valid UTF-8"},
		"a panic":  {func(context.Context, *rig) { panic("always \x00") }, "panic: always"},
		"a Goexit": {func(context.Context, *rig) { runtime.Goexit() }, "Goexit"},
		"a panic in a branch": {func(ctx context.Context, _ *rig) {
			_, _ = flow.All(ctx, func(context.Context) (int, error) { panic("branch") }, func(ctx context.Context) (int, error) { return 0, flow.Sleep(ctx, time.Hour) })
		}, "panic: branch"},
		"a recovered panic in a step": {func(ctx context.Context, _ *rig) {
			defer func() { _ = recover() }()
			step(ctx, func(context.Context) { panic("step") })
		}, "panic: step"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start(func(ctx context.Context, in string) (string, error) {
				if in != "other" {
					c.misuse(ctx, r)
				}
				return r.charge(ctx, in)
			})
			r.wantStopped(c.reason)
			r.wantEffects()

			must(t, r.orchestrator.Start(r.ctx, "other", "other"))
			if receipt, err := r.orchestrator.Await(r.ctx, "other"); receipt != "receipt ada" {
				t.Errorf("another run got %q, %v", receipt, err)
			}
		})
	}
}

type nowhere struct{ t *testing.T }

func (n nowhere) RoundTrip(*http.Request) (*http.Response, error) {
	n.t.Error("the request was sent")
	return nil, errors.New("nowhere")
}

func TestAContextThatOutlivesItsRun(t *testing.T) {
	r := newRig(t)
	leaked := make(chan context.Context, 1)
	r.start(func(ctx context.Context, _ string) (string, error) {
		leaked <- context.WithoutCancel(ctx)
		return "", nil
	})
	r.wantResult("")
	wantError(t, r.bank.Once(<-leaked), "has ended")
	r.wantEffects()
}

func TestChangingCodeWhileRunsSleep(t *testing.T) {
	r := newRig(t)
	// In version 1 a run sleeps and refunds. Version 2 mails before and after, and
	// version 3 has dropped the old path.
	version := func(n int) code {
		return func(ctx context.Context, id string) (string, error) {
			mail := func(when string) {
				if n == 3 || n == 2 && flow.Changed(ctx, "mail") {
					_ = r.bank.Mail(ctx, id+" "+when)
				}
			}
			mail("before")
			wait, wake := context.WithCancel(ctx)
			defer wake()
			if id == "old" && n == 2 || n == 3 {
				wake()
			}
			_ = flow.Sleep(wait, time.Hour)
			mail("after")
			return "", r.bank.Refund(ctx, id)
		}
	}
	startAndSleep := func(id string) {
		must(t, r.orchestrator.Start(r.ctx, id, id))
		r.eventually("the sleep", func() bool {
			history, err := r.engine.History(r.ctx, id)
			must(t, err)
			return len(history) > 0 && history[len(history)-1].Name == "flow.Sleep"
		})
	}
	finish := func(id string) {
		_, err := r.orchestrator.Await(r.ctx, id)
		must(t, err)
	}
	r.launch(version(1))
	startAndSleep("old")
	r.deploy(version(2))
	finish("old")
	startAndSleep("new")
	startAndSleep("run")
	must(t, r.engine.Stop(r.ctx, "run"))
	r.deploy(version(3))
	finish("new")
	r.wantEffects("refund old", "mail new before", "mail run before", "mail new after", "refund new")

	// A run that was told yes is told so again, though its history now goes further.
	r.mend(func(ctx context.Context, _ string) (string, error) {
		if !flow.Changed(ctx, "mail") || flow.Changed(ctx, "newer") {
			t.Error("want yes for the change that it saw, and no for one that it did not")
		}
		return version(3)(ctx, "run")
	})
	r.wantResult("")
}
