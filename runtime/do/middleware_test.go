package do_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
)

// guarded returns handler behind the middleware, and the count of its runs.
func guarded(handler http.HandlerFunc, opts ...do.MiddlewareOption) (http.Handler, *atomic.Int64) {
	runs := new(atomic.Int64)
	return do.Middleware(ledger.NewMemory(), append(opts, quiet)...)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		runs.Add(1)
		handler(w, r)
	})), runs
}

func TestMiddlewareFollowsTheDraft(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		slow := func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) }
		h, runs := guarded(slow, do.ReplayResult(), do.MaxRequestBytes(100))
		wantProblem(t, answer(h, post("/pay", "", "{}")), 400, "bad_request", "Idempotency-Key")
		wantProblem(t, answer(h, post("/pay", "k", strings.Repeat("x", 101))), 413, "bad_request", "100 bytes")
		go answer(h, post("/pay", "k", `{"a":1,"b":2}`))
		synctest.Wait()
		wantProblem(t, answer(h, post("/pay", "k", `{"b":2, "a":1}`)), 409, "in_progress", "")
		wantProblem(t, answer(h, post("/pay", "k", `{"a":2,"b":2}`)), 422, "key_reused", "")
		wantProblem(t, answer(h, post("/pay?now", "k", `{"a":1,"b":2}`)), 422, "key_reused", "")
		equal(t, "another path", answer(h, post("/refund", "k", "{}")).Code, 200)
		equal(t, "a safe method", answer(h, httptest.NewRequest(http.MethodGet, "/pay", nil)).Code, 200)
		equal(t, "runs", runs.Load(), 3)

		h, _ = guarded(slow)
		equal(t, "the first", answer(h, post("/pay", "k", "not JSON")).Code, 200)
		wantProblem(t, answer(h, post("/pay", "k", "not JSON")), 409, "replayed", "")
		wantProblem(t, answer(h, post("/pay", "k", "not  JSON")), 422, "key_reused", "")
	})
}

func TestWhatAReplayHolds(t *testing.T) {
	inner, runs := guarded(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Location": "/orders/1", "X-Name": "caf\xe9", "Set-Cookie": "session=1", "Connection": "x-hop, close", "X-Hop": "1", "Keep-Alive": "1",
		} {
			w.Header().Set(name, value)
		}
		w.WriteHeader(http.StatusCreated)
		_, _ = fmt.Fprint(w, do.Caller(r.Context()), " ", do.Key(r.Context()))
	}, do.ReplayResult(), do.WithCaller(func(_ context.Context, h http.Header) (string, error) { return h.Get("User"), nil }))
	requests := 0
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests++
		w.Header().Set("Request-Id", fmt.Sprint(requests))
		inner.ServeHTTP(w, r)
	})
	equal(t, "the first has its cookie", answer(h, post("/", "k", "", "User", "a")).Header().Get("Set-Cookie"), "session=1")
	replay := answer(h, post("/", "k", "", "User", "a"))
	equal(t, "the replay", fmt.Sprint(replay.Code, replay.Header(), replay.Body),
		"201 map[Do-Handler:[1] Idempotent-Replayed:[true] Location:[/orders/1] Request-Id:[2] X-Name:[caf\xe9]] a k")
	equal(t, "another caller", answer(h, post("/", "k", "", "User", "b")).Body.String(), "b k")
	equal(t, "runs", runs.Load(), 2)
}

func TestResponsesThatCannotBeReplayedWhole(t *testing.T) {
	t.Run("too large", func(t *testing.T) {
		h, _ := guarded(func(w http.ResponseWriter, _ *http.Request) {
			for range 3 {
				_, _ = io.WriteString(w, "12345")
			}
		}, do.ReplayResult(), do.MaxStoredBytes(12))
		equal(t, "delivered", answer(h, post("/", "k", "")).Body.Len(), 15)
		wantProblem(t, answer(h, post("/", "k", "")), 409, "replayed", "could not be stored")
	})
	t.Run("a panic", func(t *testing.T) {
		h, runs := guarded(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1")
			panic("after the charge")
		}, do.ReplayResult())
		for range 2 {
			w := answer(h, post("/", "k", ""))
			wantProblem(t, w, 500, "panic", "")
			equal(t, "Content-Length", w.Header().Get("Content-Length"), "")
		}
		equal(t, "runs", runs.Load(), 1)
	})
	t.Run("a panic halfway", func(t *testing.T) {
		h, _ := guarded(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "half")
			panic("after the charge")
		}, do.ReplayResult())
		defer func() {
			equal[any](t, "the panic", recover(), http.ErrAbortHandler)
			wantProblem(t, answer(h, post("/", "k", "")), 500, "panic", "")
		}()
		answer(h, post("/", "k", ""))
	})
}

func TestAFlushedResponseWhoseCallerLeaves(t *testing.T) {
	left := make(chan struct{})
	inner, runs := guarded(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "first\n")
		w.(http.Flusher).Flush()
		<-left
		_, _ = fmt.Fprint(w, "second ", r.Context().Err())
	}, do.ReplayResult())
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if runs.Load() == 0 {
			context.AfterFunc(r.Context(), func() { close(left) })
		}
		inner.ServeHTTP(w, r)
	}))
	request := post(server.URL, `"k"`, "{}")
	request.RequestURI = ""
	response, err := server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(response.Body).ReadString('\n')
	equal(t, "the flushed part", line, "first\n")
	response.Body.Close()

	got, err := fetch(do.WithKey(t.Context(), "k"), server.Client().Transport, "POST", server.URL, strings.NewReader("{}"),
		do.WithHeaders(func(_ context.Context, h http.Header) error { h.Set("Content-Type", "application/json"); return nil }))
	equal(t, "the replay", fmt.Sprint(got, err), "200 first\nsecond <nil><nil>")
	equal(t, "runs", runs.Load(), 1)
}

// The first reply turns into a proxy's 503, and each client sends its key again.
func TestClientsThatWeDidNotWrite(t *testing.T) {
	const script = `
		const send = () => fetch(process.argv[1], {method: "POST", headers: {"Idempotency-Key": "k"}, body: "amount=5"});
		send().then(first => first.ok ? first : send()).then(r => r.text()).then(text => process.stdout.write(text));`
	for program, args := range map[string][]string{
		"curl": {"-q", "--silent", "--fail", "--noproxy", "*", "--retry", "2", "-H", "Idempotency-Key: k", "-d", "amount=5"},
		"node": {"-e", script},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			path := testserver.Program(t, program)
			h, runs := guarded(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }, do.ReplayResult())
			var sends atomic.Int64
			server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if sends.Add(1) > 1 {
					h.ServeHTTP(w, r)
					return
				}
				answer(h, r)
				w.WriteHeader(http.StatusServiceUnavailable)
			}))
			output, err := exec.CommandContext(t.Context(), path, append(args, server.URL)...).Output()
			equal(t, "output", fmt.Sprint(string(output), " ", err), "amount=5 <nil>")
			equal(t, "sends", sends.Load(), 2)
			equal(t, "runs", runs.Load(), 1)
		})
	}
}

func TestAStubDoesNotBelieveAPlainHandler(t *testing.T) {
	h, _ := guarded(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"status":"ok"}`) })
	server := serve(t, h)
	c := probe.NewProbeClient(do.HTTP(server.URL, do.WithHTTPClient(server.Client())))
	sendertest.WantClass(t, sendertest.Err(c.Once(t.Context(), 0)), do.ErrOutcomeUnknown)
}

func TestABodyThatAnOuterHandlerHasRead(t *testing.T) {
	inner, runs := guarded(func(http.ResponseWriter, *http.Request) {}, do.ReplayResult())
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.PostFormValue("csrf")
		_, _ = io.Copy(io.Discard, r.Body)
		inner.ServeHTTP(w, r)
	})
	const form = "application/x-www-form-urlencoded"
	equal(t, "the first", answer(h, post("/", "k", "amount=1", "Content-Type", form)).Code, 200)
	wantProblem(t, answer(h, post("/", "k", "amount=900", "Content-Type", form)), 422, "key_reused", "")
	wantProblem(t, answer(h, post("/", "other", "{}")), 400, "bad_request", "read the body before")
	equal(t, "runs", runs.Load(), 1)
}

func TestAnOuterShareRetriesReachesTheHandler(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			link, c := linkTo(new(probe.Impl))
			link.Inject(always(dotest.Refuse)...)
			h, _ := guarded(func(_ http.ResponseWriter, r *http.Request) {
				for range 3 {
					sendertest.WantClass(t, sendertest.Err(c.Once(r.Context(), 0)), do.ErrNotRun)
				}
			})
			r := post("/", "k", "").WithContext(do.ShareRetries(t.Context()))
			r.Method = method
			answer(h, r)
			equal(t, "sends", link.Sends(), 7)
		}
	})
}
