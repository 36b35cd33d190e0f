package operator_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/operator"
)

// paused is the ledger of a server that does not renew its leases.
type paused struct{ ledger.Ledger }

func (paused) Renew(context.Context, ledger.Claim) error { return nil }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const key = "order:7 \x1b[2J"

// abandon makes a call whose server pauses inside it for an hour.
func abandon(t *testing.T, opts ...do.ServerOption) (*ledger.Memory, *do.Transport, do.Ticket) {
	store := ledger.NewMemory()
	impl := &probe.Impl{Do: func(_ context.Context, n int) (int, error) {
		time.Sleep(time.Hour)
		return n, nil
	}}
	ctx, cancel := context.WithTimeout(do.WithKey(t.Context(), key), time.Second)
	defer cancel()
	_, err := probe.NewProbeClient(do.InProcess(probe.NewProbeDispatcher(impl, paused{store}, opts...))).Stored(ctx, 1)
	t.Cleanup(func() { time.Sleep(time.Hour) })
	return store, do.InProcess(probe.NewProbeDispatcher(new(probe.Impl), store)), do.TicketOf(err)
}

func TestResolve(t *testing.T) {
	for name, c := range map[string]struct {
		resolution operator.Resolution
		state      operator.State
		check      func(*testing.T, int, error)
	}{
		"a result": {must(operator.Result([]byte("\ufeff 42\r\n"))), operator.Finished, func(t *testing.T, n int, err error) { sendertest.Want(t, 42)(n, err) }},
		"an error": {must(operator.Failure("no", "ErrDeclined", nil)), operator.Finished, func(t *testing.T, _ int, err error) {
			sendertest.WantClass(t, err, nil, probe.ErrDeclined)
		}},
		"not run": {operator.NotRun(), operator.Fenced, func(t *testing.T, _ int, err error) { sendertest.WantClass(t, err, do.ErrNotRun, do.ErrFenced) }},
	} {
		t.Run(name, func(t *testing.T) {
			fakeclock.Test(t, func(t *testing.T) {
				ctx := t.Context()
				store, transport, ticket := abandon(t)
				find := func() operator.Call { return must(operator.Find(ctx, store, must(operator.NameOf(ticket)))) }
				if err := operator.Resolve(ctx, store, find(), c.resolution); !errors.Is(err, operator.ErrNotAbandoned) {
					t.Fatalf("resolving a live call: %v", err)
				}
				time.Sleep(time.Minute)
				sendertest.Want(t, operator.Abandoned)(find().State, operator.Resolve(ctx, store, find(), c.resolution))

				time.Sleep(time.Hour) // the owner wakes
				sendertest.Want(t, c.state)(find().State, nil)
				n, err := probe.NewProbeSettler(transport).Stored(ctx, ticket)
				c.check(t, n, err)
				n, err = probe.NewProbeClient(transport).Stored(do.WithKey(ctx, key), 1)
				c.check(t, n, err)
				if c.state == operator.Fenced {
					sendertest.Want(t, 1)(probe.NewProbeClient(transport).Stored(do.Redo(ctx, ticket), 1))
					sendertest.Want(t, `{"result":1}`)(string(find().Body), nil)
				}
			})
		})
	}
}

func TestListShowsKeysOnlyByOption(t *testing.T) {
	for want, opts := range map[string][]do.ServerOption{"": nil, key: {do.LabelKeys()}} {
		fakeclock.Test(t, func(t *testing.T) {
			store, _, _ := abandon(t, opts...) //do:ignore each turn has a ledger of its own
			calls := must(operator.List(t.Context(), store, 10))
			if len(calls) != 1 || calls[0].Name != (operator.Name{Service: "probe.Probe", Method: "Stored", Key: want}) || calls[0].State != operator.Running || calls[0].Age != time.Second {
				t.Errorf("got %+v", calls)
			}
		})
	}
}

func TestResolvePlainHTTP(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		store := ledger.NewMemory()
		handler := do.Middleware(paused{store}, do.ReplayResult())(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Hour) }))
		serve := func() *httptest.ResponseRecorder {
			r, w := httptest.NewRequest(http.MethodPost, "/charges", nil), httptest.NewRecorder()
			r.Header.Set("Idempotency-Key", "k")
			handler.ServeHTTP(w, r)
			return w
		}
		go serve()
		synctest.Wait()
		time.Sleep(time.Minute)
		call := must(operator.Find(t.Context(), store, operator.Name{Service: operator.HTTPService, Method: "POST", Object: "/charges", Key: "k"}))
		if err := operator.Resolve(t.Context(), store, call, must(operator.Result())); err == nil {
			t.Error("a method's result resolved a plain request")
		}
		err := operator.Resolve(t.Context(), store, call, must(operator.Response(http.StatusCreated, "text/plain", []byte("charged"))))
		sendertest.Want(t, "charged")(serve().Body.String(), err)
		time.Sleep(time.Hour)
	})
}

func TestBadInputIsNamed(t *testing.T) {
	ctx, store := t.Context(), ledger.NewMemory()
	for want, err := range map[string]error{
		"is not JSON":              sendertest.Err(operator.Result([]byte(`1,"result2":2`))),
		"fields are not JSON":      sendertest.Err(operator.Failure("no", "LimitError", []byte("{"))),
		"fields are not JSON that": sendertest.Err(operator.Failure("no", "*LimitError", []byte(`{"Limit":1,"Limit":2}`))),
		"not the status":           sendertest.Err(operator.Response(42, "", nil)),
		"damaged":                  sendertest.Err(operator.NameOf("do1:x")),
		"one of them is missing":   sendertest.Err(operator.Find(ctx, store, operator.Name{Key: "k"})),
		"no record":                sendertest.Err(operator.Find(ctx, store, operator.Name{Service: "s", Method: "m", Key: "k"})),
		"not a ledger.Inspector":   sendertest.Err(operator.Status(ctx, paused{store})),
		"the resolution is empty":  operator.Resolve(ctx, store, operator.Call{}, operator.Resolution{}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
