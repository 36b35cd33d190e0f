package flow_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func TestACallThatDidNotRunInsideAStepFailsSoAgain(t *testing.T) {
	t.Parallel()
	for _, next := range []string{"ada", "bob"} {
		t.Run(next, func(t *testing.T) {
			r := newRig(t)
			r.inject(func(context.Context, *do.Attempt, func() *do.Reply) (*do.Reply, error) {
				r.inject(r.holdReply)
				return nil, do.Refused(errors.New("connection refused"))
			})
			fn := func(ctx context.Context, _ string) (string, error) {
				return flow.Step(ctx, "charge", func(ctx context.Context) (string, error) {
					receipt, err := r.bank.Charge(ctx, "ada")
					if errors.Is(err, do.ErrNotRun) {
						receipt, err = r.bank.Charge(ctx, next)
					}
					return receipt, err
				})
			}
			r.interrupt(fn)
			r.deploy(fn)
			r.wantResult("receipt " + next)
			r.wantEffects("charge " + next)
		})
	}
}

func TestARequestThatDidNotRunInsideAStepFailsSoAgain(t *testing.T) {
	var sends atomic.Int64
	up := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { sends.Add(1) }))
	defer up.Close()
	r, url := newRig(t), "http://"+testserver.FreeAddr(t)
	client := &http.Client{Transport: do.RoundTripper(up.Client().Transport, do.MaxRetries(0))}
	fn := func(run context.Context, _ string) (string, error) {
		return flow.Step(run, "charge", func(ctx context.Context) (string, error) {
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("ada"))
			_, err := client.Do(request) //nolint:bodyclose // there is no response
			r.pause(ctx)
			return fmt.Sprint(errors.Is(err, do.ErrNotRun), sends.Load()), ctx.Err()
		})
	}
	r.interrupt(fn)
	url = up.URL
	r.deploy(fn)
	r.wantResult("true 0")
}

func TestACancellationFencesTheRedoOfAnEarlierExecution(t *testing.T) {
	r := newRig(t)
	r.inject(func(ctx context.Context, a *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
		switch {
		case a.Header.Get("Do-Redo") != "":
			return r.holdReply(ctx, a, func() *do.Reply { return nil })
		case a.Method == "Charge":
			return nil, io.ErrUnexpectedEOF
		}
		return deliver(), nil
	})
	fn := r.saga(func(ctx context.Context) (string, error) {
		return flow.Step(ctx, "charge", func(ctx context.Context) (string, error) {
			receipt, err := r.bank.Charge(ctx, "ada")
			if !errors.Is(err, do.ErrOutcomeUnknown) {
				return receipt, err
			}
			_, err = NewBankSettler(do.NewTransport(r)).Charge(ctx, do.TicketOf(err))
			return r.bank.Charge(do.Redo(ctx, do.TicketOf(err)), "ada")
		})
	})
	r.interrupt(fn)
	redo := r.sent()[len(r.sent())-1]
	must(t, r.open().Cancel(r.ctx, "run"))
	r.deploy(fn)
	r.wantResult("not run: true")
	r.dispatcher.Serve(r.ctx, &redo) // it was only slow
	r.wantEffects()
}

func TestARedoOutsideAStepEndsUnknown(t *testing.T) {
	r := newRig(t)
	r.start(func(ctx context.Context, _ string) (string, error) {
		_, err := r.bank.Charge(do.Redo(ctx, do.NewTicket("k", flow.Now(ctx))), "ada")
		return fmt.Sprint(errors.Is(err, do.ErrOutcomeUnknown)), nil
	})
	r.wantResult("true")
	r.wantEffects()
}

func TestTheErrorsOfSettlingAndStreamsSurviveTheHistory(t *testing.T) {
	r := newRig(t)
	r.start(func(ctx context.Context, _ string) (lost string, _ error) {
		for _, want := range []error{do.ErrFenced, do.ErrAbandoned, do.ErrForgotten, do.ErrStreamCut} {
			if _, err := flow.Step(ctx, "fail", func(context.Context) (int, error) { return 0, want }); !errors.Is(err, want) {
				lost += want.Error()
			}
		}
		return lost, nil
	})
	r.wantResult("")
}
