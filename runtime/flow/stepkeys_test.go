package flow_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func TestRepeatingACallThatDidNotRunKeepsItsKeyInsideAStep(t *testing.T) {
	r := newRig(t)
	r.inject(func(context.Context, *do.Attempt, func() *do.Reply) (*do.Reply, error) {
		r.inject(r.holdReply)
		return nil, do.Refused(errors.New("connection refused"))
	})
	fn := func(ctx context.Context, _ string) (string, error) {
		return flow.Step(ctx, "charge", func(ctx context.Context) (string, error) {
			receipt, err := r.bank.Charge(ctx, "ada")
			if errors.Is(err, do.ErrNotRun) {
				receipt, err = r.bank.Charge(ctx, "ada")
			}
			return receipt, err
		})
	}
	r.interrupt(fn)
	r.deploy(fn)
	r.wantResult("receipt ada")
	r.wantEffects("charge ada")
}

// keyRecorder notes the key of each request.
type keyRecorder struct {
	http.Transport
	keys []string
}

func (t *keyRecorder) RoundTrip(r *http.Request) (*http.Response, error) {
	t.keys = append(t.keys, r.Header.Get("Idempotency-Key"))
	return t.Transport.RoundTrip(r)
}

func TestOnlyTheSameRequestTakesAnUnusedKey(t *testing.T) {
	r, next, down := newRig(t), new(keyRecorder), "http://"+testserver.FreeAddr(t)
	client := &http.Client{Transport: do.RoundTripper(next, do.MaxRetries(0))}
	r.start(func(ctx context.Context, _ string) (string, error) {
		return flow.Step(ctx, "charge", func(ctx context.Context) (string, error) {
			for _, body := range []string{"ada", "bob", "ada"} {
				request, _ := http.NewRequestWithContext(ctx, http.MethodPost, down, strings.NewReader(body))
				if _, err := client.Do(request); !errors.Is(err, do.ErrNotRun) { //nolint:bodyclose // there is no response
					return "", fmt.Errorf("a request ended with %w", err)
				}
			}
			return fmt.Sprint(next.keys[0] == next.keys[1], next.keys[0] == next.keys[2]), nil
		})
	})
	r.wantResult("false true")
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
