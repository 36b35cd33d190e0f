package do_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
)

func TestSettlingWithoutAStub(t *testing.T) {
	const stored, settle = "/probe.Probe/Stored", "/probe.Probe/Stored:settle"
	impl := new(probe.Impl)
	d, since := dispatch(impl), time.Now()
	byKey := func(key string) string {
		return fmt.Sprintf(`{"key":%q,"since":%q}`, key, since.Format(time.RFC3339Nano))
	}
	answer(d, post(stored, "ran", "{}"))
	equal(t, "the outcome", answer(d, post(settle, "", byKey("ran"))).Body.String(), `{"result":1}`)
	equal(t, "by ticket", answer(d, post(settle, "", fmt.Sprintf(`{"ticket":%q}`, do.NewTicket("ran", since)))).Body.String(), `{"result":1}`)
	wantProblem(t, answer(d, post(settle, "", byKey("lost"))), http.StatusGone, "not_run", "has not run")
	wantProblem(t, answer(d, post(stored, "lost", "{}")), http.StatusGone, "fenced", "settled as not run")

	redo := func(n, stamp string) *httptest.ResponseRecorder {
		r := post(stored, "lost", "{}")
		if r.Header.Set("Do-Redo", n); stamp != "" {
			r.Header.Set("Do-Stamp", stamp)
		}
		return answer(d, r)
	}
	stamp := fmt.Sprint(since.UnixMicro())
	wantProblem(t, redo("1", ""), http.StatusBadRequest, "bad_request", "Do-Stamp")
	wantProblem(t, redo("one", stamp), http.StatusBadRequest, "bad_request", "up to 100")
	equal(t, "the redo", redo("1", stamp).Body.String(), `{"result":2}`)

	for body, complaint := range map[string]string{"{}": "either", `{"key":"k"}`: "either", `{"n":1}`: "unknown field", `{"ticket":"do1:x"}`: "damaged"} {
		wantProblem(t, answer(d, post(settle, "", body)), http.StatusBadRequest, "bad_request", complaint)
	}
	wantProblem(t, answer(d, post("/probe.Probe/Again:settle", "", byKey("k"))), http.StatusInternalServerError, "outcome_unknown", "retryable")
	equal(t, "runs", impl.Runs(), 2)
}

func TestSettlingBehindTheMiddleware(t *testing.T) {
	const url = "http://shop.test/a%20b"
	runs, fault := 0, dotest.Deliver
	bare := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		runs++
		fmt.Fprint(w, "run ", runs)
	})
	handler := do.Middleware(ledger.NewMemory(), do.ReplayResult(), do.IdempotentRoutes("POST /again"), quiet)(bare)
	client := &http.Client{Transport: do.RoundTripper(roundTripFunc(func(r *http.Request) (*http.Response, error) {
		next := fault
		if fault = dotest.Deliver; next == dotest.DropRequest {
			return nil, errBroken
		}
		w := answer(handler, r)
		if next == dotest.LoseReply {
			w = httptest.NewRecorder()
			w.WriteHeader(http.StatusBadGateway)
		}
		return w.Result(), nil
	}), quick)}
	send := func(r *http.Request, err error) (string, error) {
		if err != nil {
			return "", err
		}
		response, err := client.Do(r)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body) + string(do.TicketOfResponse(response)), err
	}
	call := func(ctx context.Context) (string, error) {
		return send(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("tea")))
	}
	settle := func(url string, ticket do.Ticket) (string, error) {
		return send(do.NewSettleRequest(t.Context(), http.MethodPost, url, ticket))
	}

	fault = dotest.LoseReply
	ofResponse, _ := call(t.Context())
	fault = dotest.LoseReply
	sendertest.Want(t, "run 1")(settle(url, do.Ticket(ofResponse)))

	fault = dotest.DropRequest
	lost := do.TicketOf(sendertest.Err(call(do.WithKey(t.Context(), "k"))))
	sendertest.WantClass(t, sendertest.Err(settle(url, lost)), do.ErrNotRun, do.ErrFenced)
	sendertest.WantClass(t, sendertest.Err(call(do.WithKey(t.Context(), "k"))), do.ErrNotRun, do.ErrFenced)
	sendertest.Want(t, "run 2")(call(do.Redo(t.Context(), lost)))
	sendertest.Want(t, "run 2")(call(do.Redo(t.Context(), lost)))

	if _, err := settle("http://shop.test/other", lost); err == nil || !strings.Contains(err.Error(), "another object or path") {
		t.Errorf("a ticket for another path: %v", err)
	}
	sendertest.WantClass(t, sendertest.Err(settle("http://shop.test/again", do.NewTicket("k", time.Now()))), do.ErrOutcomeUnknown)
	withKey := post("/a", "k", "{}")
	withKey.Header.Set("Do-Settle", "1")
	wantProblem(t, answer(handler, withKey), http.StatusBadRequest, "bad_request", "must not have")
	equal(t, "runs", runs, 2)

	handler = bare
	sendertest.WantClass(t, sendertest.Err(settle(url, lost)), do.ErrOutcomeUnknown)
}
