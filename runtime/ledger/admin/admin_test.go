package admin_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/admin"
)

// paused is a ledger as a paused server has it: it renews no lease.
type paused struct{ ledger.Ledger }

func (paused) Renew(context.Context, ledger.Claim) error { return nil }

// abandon makes a call on a server that pauses inside the method, and returns once its
// lease has lapsed. The method goes on when wake is called.
func abandon(t *testing.T, l *ledger.Memory) (ticket do.Ticket, c admin.Call, wake func()) {
	awake := make(chan struct{})
	impl := &probe.Impl{Do: func(context.Context, int) (int, error) { <-awake; return -1, nil }}
	_, err := probe.NewProbeClient(do.InProcess(probe.NewProbeDispatcher(impl, paused{l}, quiet)), do.AttemptTimeout(time.Minute)).Stored(t.Context(), 5)
	ticket = do.TicketOf(err)
	name, err := admin.NameOf(ticket, admin.Name{})
	must(t, err)
	c, err = admin.Find(t.Context(), l, name)
	must(t, err)
	return ticket, c, sync.OnceFunc(func() { close(awake); synctest.Wait() })
}

var quiet = do.WithLogger(slog.New(slog.DiscardHandler))

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestACallerGetsWhatWasResolved(t *testing.T) {
	for name, c := range map[string]struct {
		resolution admin.Resolution
		ok         func(int, error) bool
	}{
		"results": {admin.Results(json.RawMessage("\uFEFF 42\r\n")), func(n int, err error) bool { return n == 42 && err == nil }},
		"an error": {admin.Error("the bank said no"), func(_ int, err error) bool {
			return fmt.Sprint(err) == "the bank said no" && !errors.Is(err, do.ErrNotRun) && !errors.Is(err, do.ErrOutcomeUnknown)
		}},
		"declared errors": {
			admin.Error("over the limit", admin.Declared{Name: "ErrDeclined"}, admin.Declared{Name: "*LimitError", Fields: json.RawMessage(`{"Limit":9}`)}),
			func(_ int, err error) bool {
				limit, ok := errors.AsType[*probe.LimitError](err)
				return ok && limit.Limit == 9 && errors.Is(err, probe.ErrDeclined)
			},
		},
		"not run": {admin.NotRun(), func(_ int, err error) bool { return errors.Is(err, do.ErrNotRun) }},
	} {
		t.Run(name, func(t *testing.T) {
			fakeclock.Test(t, func(t *testing.T) {
				l := ledger.NewMemory()
				ticket, call, wake := abandon(t, l)
				defer wake()
				must(t, admin.Resolve(t.Context(), l, call, c.resolution))
				wake() // the owner must not change the record

				got, err := probe.NewProbeSettler(do.InProcess(probe.NewProbeDispatcher(new(probe.Impl), l))).Stored(t.Context(), ticket)
				if !c.ok(got, err) {
					t.Errorf("got %d, %v", got, err)
				}
			})
		})
	}
}

func TestARedoFollowsNotRun(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		l, impl := ledger.NewMemory(), new(probe.Impl)
		ticket, call, wake := abandon(t, l)
		defer wake()
		must(t, admin.Resolve(t.Context(), l, call, admin.NotRun()))
		if fenced, err := admin.Find(t.Context(), l, call.Name); fenced.State != admin.Fenced || err != nil {
			t.Errorf("found %+v, %v", fenced, err)
		}

		transport := do.InProcess(probe.NewProbeDispatcher(impl, l))
		_, err := probe.NewProbeSettler(transport).Stored(t.Context(), ticket)
		for range 2 {
			if got, err := probe.NewProbeClient(transport).Stored(do.Redo(t.Context(), cmp.Or(do.TicketOf(err), ticket)), 5); got != 1 || err != nil {
				t.Errorf("the redo got %d, %v", got, err)
			}
		}
		if redone, err := admin.Find(t.Context(), l, call.Name); string(redone.Body) != `{"result":1}` || err != nil {
			t.Errorf("after the redo, found %+v, %v", redone, err)
		}
	})
}

func TestAnOwnerThatWakesFirstWins(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		l := ledger.NewMemory()
		_, call, wake := abandon(t, l)
		wake()
		if err := admin.Resolve(t.Context(), l, call, admin.NotRun()); !strings.Contains(fmt.Sprint(err), "finished already") {
			t.Errorf("got %v", err)
		}
		empty := ledger.NewMemory()
		if err := admin.Resolve(t.Context(), empty, call, admin.NotRun()); !errors.Is(err, admin.ErrNoRecord) {
			t.Errorf("with the record gone, got %v", err)
		}
	})
}

func TestAResponseIsReplayedBehindTheMiddleware(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		l, awake := ledger.NewMemory(), make(chan struct{})
		defer close(awake)
		handler := do.Middleware(paused{l}, do.ReplayResult(), quiet)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-awake }))
		post := func() *httptest.ResponseRecorder {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/orders", nil)
			r.Header.Set("Idempotency-Key", "k")
			handler.ServeHTTP(w, r)
			return w
		}
		go post()
		time.Sleep(time.Minute)
		call, err := admin.Find(t.Context(), l, admin.Name{Service: "http/", Method: http.MethodPost, Object: "/orders", Key: "k"})
		must(t, err)
		if err := admin.Resolve(t.Context(), l, call, admin.Results()); err == nil {
			t.Error("results were stored for a plain request")
		}
		must(t, admin.Resolve(t.Context(), l, call, admin.Response(http.StatusCreated, http.Header{"Location": {"/orders/7"}}, []byte("made"))))
		if w := post(); w.Code != http.StatusCreated || w.Header().Get("Location") != "/orders/7" || w.Body.String() != "made" {
			t.Errorf("got %d %v %s", w.Code, w.Header(), w.Body)
		}
	})
}
