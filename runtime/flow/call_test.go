package flow_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func answer(code string) fault {
	return func(context.Context, *do.Attempt, func() *do.Reply) (*do.Reply, error) {
		p := wire.NewProblem(code, "by the test")
		return &do.Reply{Status: p.Status, Body: p.Encode()}, nil
	}
}

// branchOf spells out all that an orchestrator could branch on.
func branchOf(err error) string {
	var parts []string
	for _, target := range []error{ErrDeclined, do.ErrNotRun, do.ErrOutcomeUnknown, do.ErrReplayed, do.ErrKeyReused, context.DeadlineExceeded} {
		if errors.Is(err, target) {
			parts = append(parts, target.Error())
		}
	}
	if limit, ok := errors.AsType[*LimitError](err); ok {
		parts = append(parts, fmt.Sprint(limit.Limit))
	}
	if failure, ok := errors.AsType[*do.Error](err); ok {
		parts = append(parts, fmt.Sprintf("%s %d %q", failure.Method, failure.Attempts, failure.Code))
	}
	if err == ErrDeclined { //nolint:errorlint // users do compare
		parts = append(parts, "==")
	}
	return strings.Join(parts, ", ")
}

func TestAnOpenStepIsResumedInDoubt(t *testing.T) {
	r := newRig(t)
	r.inject(r.holdReply)
	r.interrupt(r.charge)
	r.deploy(r.charge)
	r.wantResult("receipt ada")
	r.wantEffects("charge ada")

	first, second := r.sent()[0], r.sent()[1]
	if second.Key != first.Key || !first.Chosen || second.Key != r.history()[0].Key {
		t.Errorf("sent %+v, then %+v; want the history's chosen key in both", first, second)
	}
	if second.Stamp.After(first.Stamp) || second.Age <= 0 {
		t.Errorf("the resumed call is dated %v and aged %v, but was first sent at %v", second.Stamp, second.Age, first.Stamp)
	}
}

func TestDoubtMeetsALedgerThatHasForgotten(t *testing.T) {
	r := newRig(t)
	r.inject(r.holdReply)
	r.interrupt(r.charge)

	// A later try that is certainly not sent does not lift the doubt.
	r.inject(refuse)
	r.launch(r.charge)
	r.awaitPostponed()

	r.restartBank()
	r.deploy(r.charge)
	if _, err := r.await(); branchOf(err) != `outcome unknown, Charge 1 "stale"` {
		t.Errorf("got %v, which matches %s", err, branchOf(err))
	}
	r.wantEffects("charge ada")
}

func TestAStepThatWasNeverSentIsNotInDoubt(t *testing.T) {
	t.Run("after the open one", func(t *testing.T) {
		r := newRig(t)
		fn := func(ctx context.Context, in string) (string, error) {
			r.pause(ctx)
			return r.charge(ctx, in)
		}
		r.interrupt(fn)
		r.restartBank()
		r.deploy(fn)
		r.wantResult("receipt ada")
	})
	t.Run("its server was down", func(t *testing.T) {
		r := newRig(t)
		r.inject(refuse)
		r.start(r.charge)
		r.awaitPostponed()
		must(t, r.engine.Close())
		r.restartBank()
		r.deploy(r.charge)
		r.wantResult("receipt ada")
	})
}

func TestResumingACallThatHasNoStoredOutcome(t *testing.T) {
	t.Run("unmarked", func(t *testing.T) {
		r := newRig(t)
		fn := func(ctx context.Context, _ string) (string, error) { return branchOf(r.bank.Once(ctx)), nil }
		r.inject(r.holdReply)
		r.interrupt(fn)
		r.deploy(fn)
		r.wantResult(`outcome unknown, replay rejected, Once 1 "replayed"`)
		r.wantEffects("once")
	})
	t.Run("transactional, and rolled back", func(t *testing.T) {
		r := newRig(t)
		books := NewBooksClient(do.NewTransport(r))
		r.inject(r.holdReply)
		r.interrupt(books.Post)
		r.inject(func(_ context.Context, a *do.Attempt, _ func() *do.Reply) (*do.Reply, error) {
			return &do.Reply{Status: http.StatusOK, Body: fmt.Appendf(nil, `{"result":"NoRetry %t"}`, a.NoRetry)}, nil
		})
		r.launch(books.Post)
		r.wantResult("NoRetry true")
	})
	t.Run("retryable", func(t *testing.T) {
		r := newRig(t)
		fn := func(ctx context.Context, _ string) (string, error) {
			echo, err := r.bank.Echo(ctx, "hello")
			return fmt.Sprint(echo), err
		}
		r.inject(r.holdReply)
		r.interrupt(fn)
		r.deploy(fn)
		r.wantResult("hello")
		if sent := r.sent(); sent[0].NoRetry || !sent[1].NoRetry {
			t.Errorf("sent %+v; only the second run of the method should be told not to retry", sent)
		}
	})
}

func TestFailuresThatLeaveTheStepOpen(t *testing.T) {
	t.Parallel()
	foreign := func(status int) fault {
		return func(context.Context, *do.Attempt, func() *do.Reply) (*do.Reply, error) {
			return &do.Reply{Status: status, Foreign: true}, nil
		}
	}
	for name, fault := range map[string]fault{
		"no connection": refuse,
		"lost reply": func(_ context.Context, _ *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
			deliver()
			return nil, errors.New("reset")
		},
		"garbled reply": func(context.Context, *do.Attempt, func() *do.Reply) (*do.Reply, error) {
			return &do.Reply{Status: http.StatusOK, Body: []byte(`{"result":`)}, nil
		},
		"gateway":         foreign(http.StatusBadGateway),
		"proxy's 404":     foreign(http.StatusNotFound),
		"unavailable":     answer(wire.Unavailable),
		"unimplemented":   answer(wire.Unimplemented),
		"overloaded":      answer(wire.Overloaded),
		"unauthenticated": answer(wire.Unauthenticated),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.inject(fault)
			r.start(r.charge)
			r.awaitPostponed()
			if open := r.history()[0]; !open.Ended.IsZero() || open.Error == "" {
				t.Errorf("the history has %+v, want an open step that says why", open)
			}
			r.deploy(r.charge)
			r.wantResult("receipt ada")
			r.wantEffects("charge ada")
		})
	}
}

func TestAnOpenStepIsTriedAgainOneAttemptAtATime(t *testing.T) {
	r := newRig(t)
	var refused atomic.Int32
	r.inject(func(ctx context.Context, a *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
		if refused.Add(1) <= 3 {
			return refuse(ctx, a, deliver)
		}
		return deliver(), nil
	})
	r.start(r.charge)
	r.wantResult("receipt ada")
	// The policy's two attempts, then one that is refused, and one that is not.
	if pauses := strings.Count(r.logged(), "step postponed"); pauses != 2 || len(r.sent()) != 4 {
		t.Errorf("%d attempts and %d pauses, want 4 and 2", len(r.sent()), pauses)
	}
}

func TestErrorsTakeTheSameBranchOnReplay(t *testing.T) {
	r := newRig(t)
	r.options = []flow.Option{flow.Sentinel("declined", ErrDeclined), flow.ErrorType[*LimitError]("limit")}
	r.inject(func(ctx context.Context, a *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
		switch {
		case strings.Contains(string(a.Body), "forbidden"):
			return answer(wire.Forbidden)(ctx, a, deliver)
		case strings.Contains(string(a.Body), "down"):
			return refuse(ctx, a, deliver)
		}
		return deliver(), nil
	})
	charge := func(account string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := r.bank.Charge(ctx, account)
			return err
		}
	}
	step := func(body func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := flow.Step(ctx, "step", func(ctx context.Context) (int, error) { return 0, fmt.Errorf("in a step: %w", body(ctx)) })
			return err
		}
	}
	late := func(body func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			ctx, cancel := context.WithDeadline(ctx, flow.Now(ctx))
			defer cancel()
			return body(ctx)
		}
	}
	cases := []struct {
		try  func(context.Context) error
		want string
	}{
		{charge("declined"), "declined, =="},
		{charge("limit"), "4611686018427387905"},
		{charge("broken"), ""},
		{charge("unsure"), "outcome unknown"},
		{charge("panic"), `outcome unknown, Charge 1 "panic"`},
		{charge("forbidden"), `not run, Charge 1 "forbidden"`},
		{charge("\xff"), `not run, Charge 0 ""`},
		{func(ctx context.Context) error { return r.bank.Mail(ctx, "") }, `not run, Mail 0 ""`},
		{func(ctx context.Context) error {
			ctx = do.WithKey(ctx, "mine")
			return errors.Join(charge("a")(ctx), charge("b")(ctx))
		}, `not run, key reused, Charge 1 "key_reused"`},
		{late(charge("ada")), `not run, context deadline exceeded, Charge 0 ""`},
		{late(func(ctx context.Context) error { return flow.Sleep(ctx, time.Hour) }), "context deadline exceeded"},
		{step(charge("declined")), "declined"},
		{step(charge("limit")), "4611686018427387905"},
		{step(charge("down")), `not run, Charge 2 ""`},
		{step(func(context.Context) error { return errors.New("NUL \x00 and \xff") }), ""},
	}
	var executions [][]string
	fn := func(ctx context.Context, _ string) (string, error) {
		var texts []string
		for _, c := range cases {
			err := c.try(ctx)
			if err == nil || branchOf(err) != c.want {
				t.Errorf("%v matches %q, want %q", err, branchOf(err), c.want)
			}
			texts = append(texts, fmt.Sprint(err))
		}
		executions = append(executions, texts)
		r.pause(ctx)
		return "", charge("limit")(ctx)
	}
	r.interrupt(fn)
	sent := len(r.sent())
	r.deploy(fn)
	if _, err := r.await(); branchOf(err) != "4611686018427387905" {
		t.Errorf("the run's own error is %v, and matches %q", err, branchOf(err))
	}
	wantList(t, "texts on replay", executions[1], executions[0]...)
	if again := len(r.sent()) - sent; again != 1 {
		t.Errorf("the second execution sent %d attempts, want only its last call", again)
	}
}

func TestADeadlineEndsAStepThatStaysOpen(t *testing.T) {
	r := newRig(t)
	r.inject(refuse)
	r.start(func(ctx context.Context, in string) (string, error) {
		ctx, cancel := context.WithDeadline(ctx, flow.Now(ctx).Add(100*time.Millisecond))
		defer cancel()
		return r.charge(ctx, in)
	})
	if _, err := r.await(); !errors.Is(err, do.ErrNotRun) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want ErrNotRun and the deadline", err)
	}
}

func TestChosenKeysWin(t *testing.T) {
	r := newRig(t)
	r.start(func(ctx context.Context, _ string) (string, error) {
		keyed := do.WithKey(ctx, "mine")
		return "", errors.Join(r.bank.Refund(keyed, "ada"), r.bank.Mail(keyed, "directive"), r.bank.Refund(ctx, "ada"), r.bank.Refund(ctx, "ada"))
	})
	r.wantResult("")
	r.wantEffects("refund ada", "mail directive", "refund ada", "refund ada")
	wantList(t, "keys", []string{r.sent()[0].Key, r.sent()[1].Key}, "mine", "directive")
}

func TestValuesAreExact(t *testing.T) {
	r := newRig(t)
	value := map[string]any{"big": json.Number("9007199254740993"), "text": "<\x00\u2028>", "empty": []any{}, "nil": nil}
	fn := func(ctx context.Context, _ string) (string, error) {
		called, errCall := r.bank.Echo(ctx, value)
		stepped, errStep := flow.Step(ctx, "value", func(context.Context) (any, error) { return value, nil })
		if want := fmt.Sprintf("%#v", value); fmt.Sprintf("%#v", called) != want || fmt.Sprintf("%#v", stepped) != want {
			t.Errorf("got %#v and %#v, want %s", called, stepped, want)
		}
		// What JSON drops is missing the first time too.
		type partial struct{ Kept, dropped int }
		//do:ignore the test is of what happens to the dropped field
		if p, _ := flow.Step(ctx, "partial", func(context.Context) (partial, error) { return partial{1, 2}, nil }); p != (partial{1, 0}) {
			t.Errorf("got %+v", p)
		}
		r.pause(ctx)
		return "", errors.Join(errCall, errStep)
	}
	r.interrupt(fn)
	r.deploy(fn)
	r.wantResult("")
}

func TestHooksAndObserversAreOutsideTheRun(t *testing.T) {
	r := newRig(t)
	var observed atomic.Int32
	stub := NewBankClient(do.NewTransport(r,
		do.WithHeaders(func(ctx context.Context, _ http.Header) error {
			_, err := r.bank.Echo(ctx, "token")
			return err
		}),
		do.WithObserver(do.Observer{Call: func(ctx context.Context, _ do.CallInfo) (context.Context, func(do.CallResult)) {
			return ctx, func(do.CallResult) { observed.Add(1) }
		}})))
	fn := func(ctx context.Context, _ string) (string, error) {
		defer r.pause(ctx)
		return stub.Charge(ctx, "ada")
	}
	r.interrupt(fn)
	r.deploy(fn)
	r.wantResult("receipt ada")
	if steps := len(r.history()); steps != 2 || observed.Load() != 1 {
		t.Errorf("%d steps and %d observed calls, want 2 and 1", steps, observed.Load())
	}
}
