package flow_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func TestWhatAStepMakesOfClosingIsNoOutcome(t *testing.T) {
	r := newRig(t)
	fn := func(ctx context.Context, in string) (string, error) {
		return flow.Step(ctx, "try", func(ctx context.Context) (string, error) {
			_, err := r.charge(ctx, in)
			return fmt.Sprint("paid: ", err == nil), nil
		})
	}
	r.inject(r.holdReply)
	r.interrupt(fn)
	r.deploy(fn)
	r.wantResult("paid: true")
	r.wantEffects("charge ada")
}

func TestAStepThatIgnoresClosingKeepsItsResult(t *testing.T) {
	r := newRig(t)
	fn := func(run context.Context, _ string) (string, error) {
		return flow.Step(run, "mail", func(context.Context) (string, error) {
			if r.server.note("mail"); !r.release.Load() {
				r.reached <- struct{}{}
				<-run.Done()
			}
			return "sent", nil
		})
	}
	r.interrupt(fn)
	r.deploy(fn)
	r.wantResult("sent")
	r.wantEffects("mail")
}

func TestBranchesInsideAStepKeepTheirKeys(t *testing.T) {
	r := newRig(t)
	// The first execution charges only a. In the second, b goes first.
	bWent := make(chan struct{})
	fn := func(ctx context.Context, _ string) (string, error) {
		return flow.Step(ctx, "both", all(
			func(ctx context.Context) (string, error) {
				if r.release.Load() {
					<-bWent
				}
				return r.charges("a")(ctx)
			},
			func(ctx context.Context) (string, error) {
				if !r.release.Load() {
					<-ctx.Done()
					return "", ctx.Err()
				}
				defer close(bWent)
				return r.charges("b")(ctx)
			}))
	}
	r.inject(r.holdReply)
	r.interrupt(fn)
	r.deploy(fn)
	_, err := r.await()
	r.wantEffects("charge a", "charge b")
	must(t, err)
}

func TestStepsInsideAStepHaveKeysOfTheirOwn(t *testing.T) {
	r := newRig(t)
	key := func(ctx context.Context) string {
		key, _ := flow.Step(ctx, "key", func(ctx context.Context) (string, error) { return do.Key(ctx), nil })
		return key
	}
	var executions [][]string
	fn := func(ctx context.Context, _ string) (string, error) {
		return flow.Step(ctx, "outer", func(ctx context.Context) (string, error) {
			executions = append(executions, []string{do.Key(ctx), key(ctx), key(ctx)})
			r.pause(ctx)
			return "", ctx.Err()
		})
	}
	r.interrupt(fn)
	r.deploy(fn)
	r.wantResult("")
	wantList(t, "the second time", executions[1], executions[0]...)
	if keys := executions[0]; keys[0] == keys[1] || keys[0] == keys[2] || keys[1] == keys[2] {
		t.Errorf("three steps have the keys %q", keys)
	}
}

func TestACallThatAResumedStepCannotSendIsInDoubt(t *testing.T) {
	r := newRig(t)
	through := func(bank Bank) code {
		return func(ctx context.Context, _ string) (string, error) {
			return flow.Step(ctx, "charge", func(ctx context.Context) (string, error) { return bank.Charge(ctx, "ada") })
		}
	}
	r.inject(r.holdReply)
	r.interrupt(through(r.bank))
	r.deploy(through(NewBankClient(do.NewTransport(r), do.MaxRetries(99))))
	if _, err := r.await(); !errors.Is(err, do.ErrOutcomeUnknown) || errors.Is(err, do.ErrNotRun) {
		t.Errorf("got %v, want only ErrOutcomeUnknown", err)
	}
	r.wantEffects("charge ada")
}

func TestAChangeThatABranchAskedAboutHoldsAfterIt(t *testing.T) {
	r := newRig(t)
	r.interrupt(func(ctx context.Context, _ string) (string, error) {
		_, err := all(r.charges("a"))(ctx)
		r.pause(ctx)
		return "", err
	})
	changed := func(ctx context.Context) (string, error) { return fmt.Sprint(flow.Changed(ctx, "v2")), nil }
	r.deploy(func(ctx context.Context, _ string) (string, error) {
		before, err := all(func(ctx context.Context) (string, error) {
			defer r.charges("a")(ctx) //nolint:errcheck // only its place matters
			return changed(ctx)
		})(ctx)
		r.pause(ctx)
		after, _ := all(changed)(ctx)
		return before + after, err
	})
	r.wantResult("[false][false]")
}
