package flow_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
)

var uuid = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)

func TestTimesIDsAndLogsRepeat(t *testing.T) {
	r := newRig(t)
	var executions [][]string
	fn := func(ctx context.Context, _ string) (string, error) {
		logger := flow.Logger(ctx).With("user", "ada")
		logger.Info("before")
		began, ids := flow.Now(ctx), []string{flow.NewID(ctx), flow.NewID(ctx)}
		_ = flow.Sleep(ctx, 20*time.Millisecond)
		woke, ids := flow.Now(ctx), append(ids, flow.NewID(ctx))
		if woke.Sub(began) < 20*time.Millisecond || woke != flow.Now(ctx) || woke.Location() != time.UTC {
			t.Errorf("began at %v, and woke at %v", began, woke)
		}
		if len(slices.Compact(slices.Sorted(slices.Values(ids)))) != 3 || !uuid.MatchString(ids[0]) {
			t.Errorf("got the ids %q", ids)
		}
		executions = append(executions, append(ids, began.String(), woke.String()))
		r.pause(ctx)
		logger.Info("after")
		return "", nil
	}
	r.interrupt(fn)
	r.deploy(fn)
	r.wantResult("")
	wantList(t, "on replay", executions[1], executions[0]...)
	wantList(t, "the log", regexp.MustCompile(`msg=.*`).FindAllString(r.logged(), -1),
		"msg=before orchestrator=test run=run user=ada", "msg=after orchestrator=test run=run user=ada")
}

func TestASleepKeepsItsTime(t *testing.T) {
	r := newRig(t)
	sleep := func(d time.Duration) code {
		return func(ctx context.Context, _ string) (string, error) {
			began := flow.Now(ctx)
			_, err := flow.All(ctx,
				func(ctx context.Context) (int, error) { return 0, flow.Sleep(ctx, d) },
				func(ctx context.Context) (int, error) { r.pause(ctx); return 0, nil })
			return fmt.Sprint(flow.Now(ctx).Sub(began) >= 300*time.Millisecond), err
		}
	}
	r.start(sleep(300 * time.Millisecond))
	r.eventually("both branches", func() bool { return len(r.history()) == 3 })
	r.deploy(sleep(time.Hour))
	r.wantResult("true")
}

func TestOutsideARun(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		ctx := t.Context()
		began := flow.Now(ctx)
		must(t, flow.Sleep(ctx, 48*time.Hour))
		if slept := flow.Now(ctx).Sub(began); slept != 48*time.Hour {
			t.Errorf("slept %v", slept)
		}
		if id := flow.NewID(ctx); !uuid.MatchString(id) || id == flow.NewID(ctx) || !flow.Changed(ctx, "any") {
			t.Errorf("got the id %q", id)
		}
		if _, err := flow.Step(ctx, "step", func(context.Context) (int, error) { return 0, io.EOF }); !errors.Is(err, io.EOF) {
			t.Errorf("got %v", err)
		}
	})
}

func TestCallsInsideAStepKeepTheirKeys(t *testing.T) {
	r := newRig(t)
	var posts atomic.Int32
	server := httptest.NewServer(do.Middleware(ledger.NewMemory(), do.ReplayResult())(
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) })))
	defer server.Close()
	client := &http.Client{Transport: do.RoundTripper(server.Client().Transport)}

	var executions [][]string
	fn := func(ctx context.Context, _ string) (string, error) {
		return flow.Step(ctx, "several", func(ctx context.Context) (string, error) {
			if r.release.Load() {
				_, _ = r.bank.Echo(ctx, "only the second time")
			}
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader("body"))
			response, err := client.Do(request)
			if err != nil {
				return "", err
			}
			response.Body.Close()
			first, errFirst := r.bank.Charge(ctx, "ada")
			_, errSecond := r.bank.Charge(ctx, "ada")
			executions = append(executions, []string{do.Key(ctx), do.DeriveKey(ctx, "label"), flow.NewID(ctx), first})
			r.pause(ctx)
			return first, errors.Join(errFirst, errSecond, ctx.Err())
		})
	}
	r.interrupt(fn)
	r.deploy(fn)
	r.wantResult("receipt ada")
	r.wantEffects("charge ada", "charge ada")
	wantList(t, "the second time", executions[1], executions[0]...)
	if history := r.history(); posts.Load() != 1 || len(history) != 1 || history[0].Key != executions[0][0] {
		t.Errorf("%d posts and the history %+v, want one of each", posts.Load(), history)
	}
}

func TestCallsInsideAResumedStepAreInDoubt(t *testing.T) {
	r := newRig(t)
	fn := func(ctx context.Context, in string) (string, error) {
		return flow.Step(ctx, "charge", func(ctx context.Context) (string, error) { return r.charge(ctx, in) })
	}
	r.inject(r.holdReply)
	r.interrupt(fn)
	r.restartBank()
	r.deploy(fn)
	if _, err := r.await(); !errors.Is(err, do.ErrOutcomeUnknown) {
		t.Errorf("got %v, want ErrOutcomeUnknown", err)
	}
	r.wantEffects("charge ada")
}

type branch = func(context.Context) (string, error)

func (r *rig) charges(accounts ...string) branch {
	return func(ctx context.Context) (receipts string, err error) {
		for _, account := range accounts {
			receipt, failed := r.bank.Charge(ctx, account)
			receipts, err = receipts+strings.TrimPrefix(receipt, "receipt "), errors.Join(err, failed)
		}
		return receipts, err
	}
}

func all(branches ...branch) branch {
	return func(ctx context.Context) (string, error) {
		results, err := flow.All(ctx, branches...)
		return fmt.Sprint(results), err
	}
}

func TestBranchesNumberTheirOwnSteps(t *testing.T) {
	r := newRig(t)
	// No reply comes until each of the four branches has a call in flight.
	var inFlight sync.WaitGroup
	inFlight.Add(4)
	r.inject(func(_ context.Context, a *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
		if !strings.Contains(string(a.Body), `"2"`) {
			inFlight.Done()
			inFlight.Wait()
		}
		return deliver(), nil
	})
	fn := func(ctx context.Context, _ string) (string, error) {
		results, err := all(r.charges("a", "2"), all(r.charges("b"), all(), r.charges("declined")), r.charges("c"))(ctx)
		r.pause(ctx)
		return results + " " + branchOf(err), nil
	}
	r.interrupt(fn)
	r.deploy(fn)
	r.wantResult("[a2 [b [] ] c] declined")

	var places []string
	for _, entry := range r.history() {
		places = append(places, entry.Step+" "+string(entry.Result)+entry.Error)
	}
	slices.Sort(places)
	wantList(t, "places", places, "1 ", `1.1.1 {"result":"receipt a"}`, `1.1.2 {"result":"receipt 2"}`, "1.2.1 ",
		`1.2.1.1.1 {"result":"receipt b"}`, "1.2.1.2.1 ", "1.2.1.3.1 declined", `1.3.1 {"result":"receipt c"}`, `2 {"result":true}`)
	if len(r.sent()) != 5 {
		t.Errorf("sent %d attempts, want 5", len(r.sent()))
	}
}

func TestDivergenceInBranches(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		changed func(*rig) branch
		reason  string
	}{
		"fewer":   {func(r *rig) branch { return all(r.charges("a")) }, "step 1: the code calls flow.All with other arguments"},
		"shorter": {func(r *rig) branch { return all(r.charges("a"), r.charges()) }, "returned before step 1.2.1"},
		"longer":  {func(r *rig) branch { return all(r.charges("a", "c"), r.charges("b")) }, "step 1.1.2: the code calls test.Bank.Charge, where the history has the end"},
		"swapped": {func(r *rig) branch { return all(r.charges("b"), r.charges("a")) }, "other arguments"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			then := func(first branch) code {
				return func(ctx context.Context, _ string) (string, error) {
					defer r.pause(ctx)
					return first(ctx)
				}
			}
			r.interrupt(then(all(r.charges("a"), r.charges("b"))))
			r.deploy(then(c.changed(r)))
			r.wantStopped(c.reason)
			if len(r.sent()) != 2 {
				t.Errorf("sent %d attempts, want no more than the first two", len(r.sent()))
			}
		})
	}
}

func TestNoBranchGoesOnWhileAnotherMayDiverge(t *testing.T) {
	t.Parallel()
	file := newFile(t)
	fakeclock.Test(t, func(t *testing.T) {
		r := rigOn(t, file)
		r.inject(r.holdReply)
		r.start(func(ctx context.Context, _ string) (string, error) {
			return all(r.charges("a", "c"), r.charges("b"))(ctx)
		})
		r.awaitReached()
		r.awaitReached()
		r.deploy(func(ctx context.Context, _ string) (string, error) {
			return all(r.charges("a", "c"), func(ctx context.Context) (string, error) {
				synctest.Wait() // until the other branch has gone as far as it can
				return "", r.bank.Refund(ctx, "b")
			})(ctx)
		})
		r.wantStopped("step 1.2.1")
		if len(r.sent()) != 2 {
			t.Errorf("sent %d attempts, want no more than the first two", len(r.sent()))
		}
	})
}
