package do_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
)

func TestAHandlerThatGivesUpInSilenceIsNoSuccess(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		h, runs := guarded(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, do.ReplayResult())
		for range 2 {
			wantProblem(t, answer(h, post("/", "callers", "", "Do-Deadline", "1000")), http.StatusInternalServerError, "outcome_unknown", "wrote no response")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, ctx := range []context.Context{ctx, t.Context()} {
			wantProblem(t, answer(h, post("/", "servers", "").WithContext(ctx)), http.StatusInternalServerError, "outcome_unknown", "wrote no response")
		}
		equal(t, "runs", runs.Load(), 2)
	})
}

func TestAGatewayAddsNoRetriesToAGet(t *testing.T) {
	var sends atomic.Int64
	backend, _ := url.Parse(serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		sends.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})).URL)
	server := serve(t, gateway(backend))
	got, err := fetch(t.Context(), server.Client().Transport, "GET", server.URL, nil)
	equal(t, "the answer", fmt.Sprint(got, err), "503 <nil>")
	equal(t, "sends", sends.Load(), 5)
}

func TestACompressedRefusalIsRead(t *testing.T) {
	h, _ := guarded(silent)
	answer(h, post("/", "k", "first"))
	compressing := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		response := answer(h, r).Result()
		var packed strings.Builder
		w := gzip.NewWriter(&packed)
		_, _ = io.Copy(w, response.Body)
		response.Header.Set("Content-Encoding", "gzip")
		err := w.Close()
		response.Body = io.NopCloser(strings.NewReader(packed.String()))
		return response, err
	})
	_, err := fetch(do.WithKey(t.Context(), "k"), compressing, "POST", "http://shop.test/", strings.NewReader("second"))
	sendertest.WantClass(t, err, do.ErrNotRun, do.ErrKeyReused)
}

func TestSettlesAndRedosOfAHandlerThatRedirects(t *testing.T) {
	for status, settled := range map[int]string{http.StatusSeeOther: "200 GET", http.StatusTemporaryRedirect: "unknown"} {
		h, runs := guarded(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/pay" {
				http.Redirect(w, r, "/next", status)
			} else {
				fmt.Fprint(w, r.Method)
			}
		}, do.ReplayResult())
		server := serve(t, h)
		client, ticket := &http.Client{Transport: do.RoundTripper(server.Client().Transport)}, do.NewTicket("k", time.Now())
		settle := func(ctx context.Context) string {
			request, _ := do.NewSettleRequest(ctx, "POST", server.URL+"/pay", ticket)
			response, err := client.Do(request)
			if err != nil {
				return map[bool]string{true: "unknown", false: "not run"}[strings.Contains(err.Error(), "outcome unknown")]
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return fmt.Sprint(response.StatusCode, " ", string(body))
		}
		equal(t, "the first settle", settle(t.Context()), "not run")
		for range 2 {
			if _, err := fetch(do.Redo(t.Context(), ticket), server.Client().Transport, "POST", server.URL+"/pay", strings.NewReader("5")); err != nil {
				t.Errorf("the redo after a %d: %v", status, err)
			}
		}
		equal(t, "the second settle", settle(t.Context()), settled)
		if status == http.StatusTemporaryRedirect {
			equal(t, "runs, of /pay and of /next", runs.Load(), 2)
		}
	}
}
