package do_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

func silent(http.ResponseWriter, *http.Request) {}

func formPost(key string, fields ...string) *http.Request {
	var b bytes.Buffer
	form := multipart.NewWriter(&b)
	for i := 0; i < len(fields); i += 2 {
		file, _ := form.CreateFormFile(fields[i], "a.txt")
		_, _ = io.WriteString(file, fields[i+1])
	}
	_ = form.Close()
	return post("/", key, b.String(), "Content-Type", form.FormDataContentType())
}

func TestFormsAreComparedByTheirParts(t *testing.T) {
	h, runs := guarded(silent)
	equal(t, "the first", answer(h, formPost("k", "a", "1", "b", "2")).Code, 200)
	wantProblem(t, answer(h, formPost("k", "b", "2", "a", "1")), 409, "replayed", "")
	wantProblem(t, answer(h, formPost("k", "a", "2", "b", "1")), 422, "key_reused", "")
	parsed := formPost("k", "a", "1", "b", "2")
	parsed.FormValue("csrf")
	wantProblem(t, answer(h, parsed), 409, "replayed", "")

	encoded := func(key, body string) *httptest.ResponseRecorder {
		return answer(h, post("/", key, body, "Content-Type", "application/x-www-form-urlencoded"))
	}
	for key, bodies := range map[string][2]string{"sorted": {"a=x+y&b=2", "b=2&a=x%20y"}, "unsorted": {"b=2&a=x%20y", "a=x+y&b=2"}} {
		equal(t, key, encoded(key, bodies[0]).Code, 200)
		wantProblem(t, encoded(key, bodies[1]), 409, "replayed", "")
		wantProblem(t, encoded(key, "b=3&a=x+y"), 422, "key_reused", "")
	}
	equal(t, "runs", runs.Load(), 3)
}

func TestAFingerprintOfOnesOwn(t *testing.T) {
	h, runs := guarded(silent, do.WithFingerprint(func(r *http.Request, _ []byte) ([]byte, error) {
		if r.Header.Get("Order") == "" {
			return nil, errors.New("which order?")
		}
		return []byte(r.Header.Get("Order")), nil
	}))
	equal(t, "the first", answer(h, post("/", "k", "at noon", "Order", "1")).Code, 200)
	wantProblem(t, answer(h, post("/", "k", "at one", "Order", "1")), 409, "replayed", "")
	wantProblem(t, answer(h, post("/", "k", "at noon", "Order", "2")), 422, "key_reused", "")
	wantProblem(t, answer(h, post("/", "k", "at noon")), 400, "bad_request", "which order?")
	equal(t, "runs", runs.Load(), 1)
}

func TestOptionalKeys(t *testing.T) {
	h, runs := guarded(silent, do.OptionalKeyRoutes("POST /old"), do.IdempotentRoutes("POST /again"))
	for _, key := range []string{"", "", "k"} {
		equal(t, "status", answer(h, post("/old", key, "")).Code, 200)
	}
	wantProblem(t, answer(h, post("/old", "k", "")), 409, "replayed", "")
	wantProblem(t, answer(h, post("/new", "", "")), 400, "bad_request", "Idempotency-Key")
	settle := fmt.Sprintf(`{"ticket":%q}`, do.NewTicket("lost", time.Now()))
	for path, status := range map[string]int{"/old": 410, "/again": 500} {
		equal(t, "a settle", answer(h, post(path, "", settle, "Do-Settle", "1")).Code, status)
		equal(t, "one that lost its mark", answer(h, post(path, `""`, settle)).Code, 400)
	}
	equal(t, "runs", runs.Load(), 3)
}

func TestStreamingRoutes(t *testing.T) {
	h, runs := guarded(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		_, _ = fmt.Fprint(w, n)
		if w.(http.Flusher).Flush(); n == 0 {
			<-r.Context().Done()
		}
	}, do.ReplayResult(), do.MaxRequestBytes(10), do.StreamingRoutes("POST /files"))
	server := serve(t, h)
	for range 2 {
		got, err := fetch(do.WithKey(t.Context(), "k"), server.Client().Transport, "POST", server.URL+"/files", bytes.NewReader(make([]byte, 8<<20)))
		equal(t, "an upload", fmt.Sprint(got, err), "200 8388608<nil>")
	}
	response, err := (&http.Client{Transport: do.RoundTripper(server.Client().Transport)}).Post(server.URL+"/files", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	server.Close() // waits for the handler, which ends with its caller
	equal(t, "runs", runs.Load(), 2)
}

func TestWhatAHandlerSetsReachesTheRequest(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/{id}", func(_ http.ResponseWriter, r *http.Request) { r.FormValue("a") })
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		r := formPost("k", "a", "1")
		r.Method, r.URL.Path = method, "/7"
		answer(do.Middleware(ledger.NewMemory())(mux), r)
		equal(t, method, fmt.Sprint(r.Pattern, r.PathValue("id"), r.MultipartForm != nil), "/{id}7true")
	}
}

func TestTheServersOwnDeadlineAndChallenge(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	want, _ := ctx.Deadline()
	var got time.Time
	identify := do.WithCaller(func(_ context.Context, h http.Header) (string, error) {
		if h.Get("User") == "" {
			return "", errors.New("who?")
		}
		return "a", nil
	})
	plain, _ := guarded(func(_ http.ResponseWriter, r *http.Request) { got, _ = r.Context().Deadline() }, identify)
	impl := &probe.Impl{Do: func(ctx context.Context, n int) (int, error) { got, _ = ctx.Deadline(); return n, nil }}
	for challenge, h := range map[string]http.Handler{"Bearer": plain, "Basic": dispatch(impl, identify, do.AuthChallenge("Basic"))} {
		got = time.Time{}
		answer(h, post("/probe.Probe/Stored", "k", "{}", "User", "a").WithContext(ctx))
		equal(t, "the deadline", got, want)
		equal(t, "the challenge", answer(h, post("/probe.Probe/Stored", "k", "{}")).Header().Get("WWW-Authenticate"), challenge)
	}
}

func TestTheMiddlewareAppliedTwice(t *testing.T) {
	store, runs := ledger.NewMemory(), 0
	var h http.Handler
	h = do.Middleware(store, do.ReplayResult())(do.Middleware(store)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if runs++; r.URL.Path == "/batch" {
			for range 2 {
				_, _ = fmt.Fprint(w, answer(h, post("/item", "k", "").WithContext(r.Context())).Code)
			}
		}
	})))
	for range 2 {
		equal(t, "the reply", answer(h, post("/batch", "k", "")).Body.String(), "200200")
	}
	equal(t, "runs", runs, 2)
}

func gateway(backend *url.URL) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(backend)
	proxy.Transport = do.RoundTripper(nil)
	return proxy
}

func TestAGatewaySendsABodilessPostOnce(t *testing.T) {
	var sends atomic.Int64
	refusing, _ := guarded(silent)
	backend := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/cut" {
			refusing.ServeHTTP(w, r)
			return
		}
		sends.Add(1)
		panic(http.ErrAbortHandler)
	}))
	address, _ := url.Parse(backend.URL)
	for i, header := range [][]string{nil, {"Do-Stamp", fmt.Sprint(time.Now().UnixMicro())}} {
		key := fmt.Sprint(i)
		equal(t, "the first", answer(gateway(address), post("/", key, "", header...)).Code, 200) // and it leaves an idle connection
		wantProblem(t, answer(gateway(address), post("/", key, "other", header...)), 422, "key_reused", "")
		equal(t, "a broken connection", answer(gateway(address), post("/cut", key, "", header...)).Code, 502)
		equal(t, "sends", sends.Swap(0), 1)
	}
}

func TestMiddlewareOptionsThatCannotWork(t *testing.T) {
	for complaint, option := range map[string]do.MiddlewareOption{
		"needs transactions": do.TransactionalRoutes("/"), "do.StreamingRoutes": do.StreamingRoutes("{"), "line break": do.AuthChallenge("a\n"),
	} {
		func() {
			defer func() { equal(t, complaint, strings.Contains(fmt.Sprint(recover()), complaint), true) }()
			do.Middleware(ledger.NewMemory(), option)
		}()
	}
}
