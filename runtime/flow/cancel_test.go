package flow_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func (r *rig) cancel() {
	r.Helper()
	must(r.T, r.engine.Cancel(r.ctx, "run"))
}

// saga charges, and refunds if it is cancelled.
func (r *rig) saga(charge func(context.Context) (string, error)) code {
	return func(ctx context.Context, _ string) (string, error) {
		if _, err := charge(ctx); err != nil {
			return fmt.Sprint("not run: ", errors.Is(err, do.ErrNotRun) && errors.Is(err, context.Canceled)), nil
		}
		_ = flow.Sleep(ctx, time.Hour)
		return "refunded", r.bank.Refund(context.WithoutCancel(ctx), "ada")
	}
}

func TestEachBranchSeesACancellationAtTheSameStepAgain(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		traces := make(chan string, 2)
		fn := func(ctx context.Context, _ string) (string, error) {
			branch := func(name string) func(context.Context) (string, error) {
				return func(ctx context.Context) (string, error) {
					_ = flow.Sleep(ctx, 0)
					before := ctx.Err()
					_, err := flow.Wait[string](ctx, name)
					return fmt.Sprint(before, errors.Is(err, context.Canceled), ctx.Err()), nil
				}
			}
			before := ctx.Err()
			seen, _ := flow.All(ctx, branch("a"), branch("b"))
			_, charged := r.bank.Charge(ctx, "ada")
			_, stepped := flow.Step(ctx, "s", func(context.Context) (int, error) { panic("it ran") })
			traces <- fmt.Sprint(before, seen, ctx.Err(), errors.Is(charged, do.ErrNotRun), errors.Is(stepped, context.Canceled))
			undo := context.WithoutCancel(ctx)
			r.pause(undo)
			_, err := flow.All(undo, func(ctx context.Context) (int, error) { return 0, r.bank.Refund(ctx, "ada") })
			return "", errors.Join(err, ctx.Err())
		}
		r.start(fn)
		r.awaitStep("flow.Wait a")
		r.awaitStep("flow.Wait b")
		must(t, r.open().Cancel(r.ctx, "run"))
		r.awaitReached()
		r.cancel()
		r.deploy(fn)
		_, err := r.await()
		wantIs(t, err, context.Canceled)
		want := "<nil> [<nil> true context canceled <nil> true context canceled] context canceled true true"
		wantList(t, "what the executions saw", []string{<-traces, <-traces}, want, want)
		r.wantEffects("refund ada")
	})
}

func TestACancelledCallGetsItsTrueOutcome(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"orchestrator", "step"} {
		for _, arrives := range []bool{true, false} {
			t.Run(fmt.Sprint(place, " ", arrives), func(t *testing.T) {
				r := newRig(t)
				charge := func(ctx context.Context) (string, error) { return r.bank.Charge(ctx, "ada") }
				fn := r.saga(charge)
				if place == "step" {
					fn = r.saga(func(ctx context.Context) (string, error) { return flow.Step(ctx, "s", charge) })
				}
				r.inject(func(ctx context.Context, a *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
					if !arrives {
						deliver = func() *do.Reply { return nil }
					}
					return r.holdReply(ctx, a, deliver)
				})
				r.interrupt(fn)
				must(t, r.open().Cancel(r.ctx, "run"))
				r.deploy(fn)
				if arrives {
					r.wantResult("refunded")
					r.wantEffects("charge ada", "refund ada")
					return
				}
				r.wantResult("not run: true")
				r.dispatcher.Serve(r.ctx, &r.sent()[0]) // it was only slow
				r.wantEffects()
			})
		}
	}
}

func TestACancellationDoesNotInterruptACall(t *testing.T) {
	r := newRig(t)
	seen := make(chan struct{})
	r.inject(func(ctx context.Context, a *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
		if a.Method == "Charge" {
			r.reached <- struct{}{}
			<-seen
		}
		return deliver(), ctx.Err()
	})
	r.start(r.saga(func(ctx context.Context) (string, error) {
		context.AfterFunc(ctx, func() { close(seen) })
		return r.bank.Charge(ctx, "ada")
	}))
	r.awaitReached()
	r.cancel()
	r.wantResult("refunded")
	r.wantEffects("charge ada", "refund ada")
}

func TestACancelledCallThatWasNeverSentEndsWhileItsServerIsDown(t *testing.T) {
	r := newRig(t)
	r.inject(refuse)
	r.start(r.saga(func(ctx context.Context) (string, error) { return r.bank.Charge(ctx, "ada") }))
	r.awaitPostponed()
	r.cancel()
	r.wantResult("not run: true")
}

func TestACancelledCallWithAChosenKeyIsSentToItsEnd(t *testing.T) {
	r := newRig(t)
	fn := r.saga(func(ctx context.Context) (string, error) { return "", r.bank.Mail(ctx, "m") })
	r.inject(func(context.Context, *do.Attempt, func() *do.Reply) (*do.Reply, error) {
		return nil, io.ErrUnexpectedEOF
	})
	r.start(fn)
	r.awaitPostponed()
	r.cancel()
	r.deploy(fn)
	r.wantResult("refunded")
	r.wantEffects("mail m", "refund ada")
}

func TestAStepCanSettleTheTicketOfAnEarlierCall(t *testing.T) {
	r := newRig(t)
	r.inject(func(_ context.Context, a *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
		if reply := deliver(); a.Method != "Charge" {
			return reply, nil
		}
		return nil, io.ErrUnexpectedEOF
	})
	r.start(func(ctx context.Context, _ string) (string, error) {
		_, err := flow.Step(ctx, "charge", func(ctx context.Context) (string, error) { return r.bank.Charge(ctx, "ada") })
		return flow.Step(ctx, "settle", func(ctx context.Context) (string, error) {
			return NewBankSettler(do.NewTransport(r)).Charge(ctx, do.TicketOf(err))
		})
	})
	r.wantResult("receipt ada")
}

func TestAStepCanRedoACallThatDidNotRun(t *testing.T) {
	r := newRig(t)
	r.inject(func(context.Context, *do.Attempt, func() *do.Reply) (*do.Reply, error) {
		return nil, io.ErrUnexpectedEOF
	})
	r.start(func(ctx context.Context, _ string) (string, error) {
		return flow.Step(ctx, "charge", func(ctx context.Context) (string, error) {
			_, err := r.bank.Charge(ctx, "ada")
			r.inject(nil)
			if _, err = NewBankSettler(do.NewTransport(r)).Charge(ctx, do.TicketOf(err)); !errors.Is(err, do.ErrNotRun) {
				return "", fmt.Errorf("the settle: %w", err)
			}
			return r.bank.Charge(do.Redo(ctx, do.TicketOf(err)), "ada")
		})
	})
	r.wantResult("receipt ada")
	r.wantEffects("charge ada")
}

func TestFirstRecordsItsWinnerAndCancelsTheLosers(t *testing.T) {
	r := newRig(t)
	fn := func(ctx context.Context, _ string) (string, error) {
		winner, word, err := flow.First(ctx, func(ctx context.Context) (string, error) {
			return r.saga(func(ctx context.Context) (string, error) { return r.bank.Charge(ctx, "ada") })(ctx, "")
		}, func(ctx context.Context) (string, error) {
			word, err := flow.Wait[string](ctx, "word")
			if r.release.Load() {
				time.Sleep(20 * time.Millisecond) // in the replay, the loser is the quicker
			}
			return word, err
		})
		r.pause(ctx)
		return fmt.Sprint(winner, word, ctx.Err()), err
	}
	r.start(fn)
	r.awaitStep("flow.Sleep")
	r.signal("word", "stop")
	r.awaitReached()
	r.wantEffects("charge ada", "refund ada")
	r.deploy(fn)
	r.wantResult("1stop<nil>")
}

func TestTheLoserOfFirstGivesItsSignalBack(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart ", restart), func(t *testing.T) {
			r := newRig(t)
			r.release.Store(!restart)
			fn := func(ctx context.Context, _ string) (string, error) {
				var bothRead atomic.Int32
				branch := func(ctx context.Context) (string, error) {
					word, err := flow.Wait[string](ctx, "word")
					for bothRead.Add(1); bothRead.Load() < 2 && r.ctx.Err() == nil; {
						time.Sleep(time.Millisecond)
					}
					return word, err
				}
				_, first, _ := flow.First(ctx, branch, branch)
				r.pause(ctx)
				second, err := flow.Wait[string](ctx, "word")
				return min(first, second) + max(first, second), err
			}
			r.start(fn)
			r.awaitStep("flow.Wait word")
			r.signal("word", "a")
			r.signal("word", "b")
			if restart {
				r.awaitReached()
				r.deploy(fn)
			}
			r.wantResult("ab")
		})
	}
}

func TestFirstOutsideARun(t *testing.T) {
	winner, word, err := flow.First(t.Context(), waitFor("never"), func(context.Context) (string, error) { return "now", io.EOF })
	if winner != 1 || word != "now" || !errors.Is(err, io.EOF) {
		t.Errorf("got %d, %q, %v", winner, word, err)
	}
}

func TestAllLimitStartsABranchWhenAnotherEnds(t *testing.T) {
	r := newRig(t)
	var running, most atomic.Int32
	times := make(chan string, 2)
	fn := func(ctx context.Context, _ string) (string, error) {
		began := flow.Now(ctx)
		var branches []func(context.Context) (time.Duration, error)
		for i := range 5 {
			branches = append(branches, func(ctx context.Context) (time.Duration, error) {
				if n := running.Add(1); n > 2 {
					most.Store(n)
				}
				defer running.Add(-1)
				waited := flow.Now(ctx).Sub(began)
				if (waited > 0) != (i >= 2) {
					t.Errorf("branch %d began after %v", i, waited)
				}
				switch i {
				case 0: // a slow branch holds up no other
					_, _ = flow.Wait[string](ctx, "slow")
				case 4:
					_, _ = flow.Wait[string](ctx, "last")
				}
				return waited, flow.Sleep(ctx, 0)
			})
		}
		waited, err := flow.AllLimit(ctx, 2, branches...)
		times <- fmt.Sprint(waited)
		r.pause(ctx)
		return "", err
	}
	r.start(fn)
	r.awaitStep("flow.Wait last")
	r.signal("slow", "")
	r.signal("last", "")
	r.awaitReached()
	r.deploy(fn)
	r.wantResult("")
	wantList(t, "the replay's times", []string{<-times}, <-times)
	if n := most.Load(); n != 0 {
		t.Errorf("%d branches ran at once", n)
	}
}

// family is a parent and its child, in one orchestrator.
func (r *rig) family(child code) code {
	return func(ctx context.Context, in string) (string, error) {
		if in == "child" {
			return child(ctx, in)
		}
		out, err := r.orchestrator.Call(ctx, "kid", "child")
		return "parent of " + out, err
	}
}

func (r *rig) awaitChildStep(name string) {
	r.Helper()
	r.eventually(name, func() bool {
		history, _ := r.engine.History(r.ctx, "kid")
		return len(history) > 0 && strings.HasPrefix(history[len(history)-1].Name, name)
	})
}

func TestAParentWaitsForAStoppedChild(t *testing.T) {
	onBothStores(t, func(t *testing.T, where string) {
		r := rigOn(t, where)
		fn := r.family(func(ctx context.Context, _ string) (string, error) { return flow.Wait[string](ctx, "name") })
		r.start(fn)
		r.awaitChildStep("flow.Wait")
		must(t, r.engine.Stop(r.ctx, "kid"))
		r.deploy(fn)
		must(t, r.engine.Signal(r.ctx, "kid", "name", "ada"))
		must(t, r.engine.Resume(r.ctx, "kid"))
		r.wantResult("parent of ada")

		must(t, r.orchestrator.Start(r.ctx, "stranger", "in"))
		_, err := r.orchestrator.Await(r.ctx, "stranger")
		wantIs(t, err, flow.ErrIDReused)
	})
}

func TestAwaitInAStepWaitsForAStoppedRun(t *testing.T) {
	r := newRig(t)
	r.start(func(ctx context.Context, in string) (string, error) {
		if in == "child" {
			return flow.Wait[string](ctx, "name")
		}
		return flow.Step(ctx, "child", func(ctx context.Context) (string, error) {
			err := errors.Join(r.orchestrator.Start(ctx, "kid", "child"), r.engine.Stop(ctx, "kid"), r.engine.Signal(ctx, "kid", "name", "ada"))
			if err != nil {
				return "", err
			}
			brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
			defer cancel()
			if _, err := r.orchestrator.Await(brief, "kid"); !errors.Is(err, context.DeadlineExceeded) {
				return "", fmt.Errorf("Await did not wait: %w", err)
			}
			if err := r.engine.Resume(ctx, "kid"); err != nil {
				return "", err
			}
			return r.orchestrator.Await(ctx, "kid")
		})
	})
	r.wantResult("ada")
}

func TestCancellingAParentCancelsItsChildAndWaitsForIt(t *testing.T) {
	r := newRig(t)
	r.start(r.family(r.saga(func(ctx context.Context) (string, error) { return r.bank.Charge(ctx, "ada") })))
	r.awaitChildStep("flow.Sleep")
	r.cancel()
	r.wantResult("parent of refunded")
	r.wantEffects("charge ada", "refund ada")
}
