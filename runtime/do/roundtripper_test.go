package do_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

var loopback = do.DeduplicatingHosts("127.0.0.1")

// fetch makes a request through a RoundTripper, and returns the status and body.
func fetch(ctx context.Context, next http.RoundTripper, method, url string, body io.Reader, opts ...do.RoundTripperOption) (string, error) {
	client := &http.Client{Transport: do.RoundTripper(next, append(opts, quick)...)}
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text)), err
}

// A shop is a handler behind the middleware. It echoes the body, with the status
// in the query, and loses as many replies as it is told to.
type shop struct {
	url               string
	transport         http.RoundTripper
	sends, runs, lose atomic.Int64
}

func newShop(t *testing.T, opts ...do.MiddlewareOption) *shop {
	s := new(shop)
	handler := do.Middleware(ledger.NewMemory(), append(opts, quiet)...)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.runs.Add(1)
		status := http.StatusOK
		_, _ = fmt.Sscan(r.URL.RawQuery, &status)
		w.Header().Set("Do-Version", "1") // as if passed on from another server
		w.Header().Set("Do-Code", "unavailable")
		w.WriteHeader(status)
		_, _ = io.Copy(w, r.Body)
	}))
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.sends.Add(1); s.lose.Add(-1) >= 0 {
			answer(handler, r)
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	s.url, s.transport = server.URL, server.Client().Transport
	return s
}

func TestWhatIsSentExactlyOnce(t *testing.T) {
	for _, status := range []string{"400", "429", "500", "502", "503"} {
		s := newShop(t)
		sendertest.Want(t, status+" x")(fetch(t.Context(), s.transport, "POST", s.url+"?"+status, strings.NewReader("x"), loopback))
		equal(t, "sends of the handler's "+status, s.sends.Load(), 1)
	}
	t.Run("a 500 from a server without the middleware", func(t *testing.T) {
		var sends atomic.Int64
		server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			sends.Add(1)
			w.WriteHeader(http.StatusInternalServerError)
		}))
		sendertest.Want(t, "500 ")(fetch(t.Context(), server.Client().Transport, "GET", server.URL, nil, loopback))
		equal(t, "sends", sends.Load(), 1)
	})
	t.Run("an overload", func(t *testing.T) {
		var sends atomic.Int64
		full := do.Middleware(ledger.NewMemory(ledger.MaxBytes(1)), quiet)(http.NotFoundHandler())
		server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { sends.Add(1); full.ServeHTTP(w, r) }))
		sendertest.WantClass(t, sendertest.Err(fetch(t.Context(), server.Client().Transport, "POST", server.URL, nil, loopback)), do.ErrNotRun, do.ErrOverloaded)
		equal(t, "sends", sends.Load(), 1)
	})
	t.Run("a streamed body", func(t *testing.T) {
		s := newShop(t, do.ReplayResult())
		s.lose.Store(1)
		stream := func() io.Reader { return io.MultiReader(strings.NewReader("x")) }
		sendertest.WantClass(t, sendertest.Err(fetch(t.Context(), s.transport, "POST", s.url, stream(), loopback)), do.ErrOutcomeUnknown)
		equal(t, "sends", s.sends.Load(), 1)
		sendertest.Want(t, "200 x")(fetch(t.Context(), s.transport, "POST", s.url, stream(), loopback))
	})
}

func TestARequestThatNeverArrivedIsRetried(t *testing.T) {
	s, dead, attempts := newShop(t), testserver.FreeAddr(t), 0
	late := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if attempts++; attempts <= 2 {
			r.URL.Host = dead
		}
		return s.transport.RoundTrip(r)
	})
	sendertest.Want(t, "200 x")(fetch(t.Context(), late, "POST", s.url, strings.NewReader("x")))
	equal(t, "attempts", attempts, 3)
	equal(t, "runs", s.runs.Load(), 1)
	sendertest.WantClass(t, sendertest.Err(fetch(t.Context(), s.transport, "POST", "http://"+dead, nil)), do.ErrNotRun)
}

func TestARequestInDoubt(t *testing.T) {
	routes := do.IdempotentRoutes("PUT /carts/{id}", "PUT /{kind}/7")
	for name, c := range map[string]struct {
		method, path string
		server       []do.MiddlewareOption
		client       []do.RoundTripperOption
		class        error
		sends, runs  int64
	}{
		"to any host":         {"POST", "/", nil, nil, do.ErrOutcomeUnknown, 1, 1},
		"to another host":     {"POST", "/", nil, []do.RoundTripperOption{do.DeduplicatingHosts("127.0.0.1:1")}, do.ErrOutcomeUnknown, 1, 1},
		"rejected":            {"POST", "/", nil, []do.RoundTripperOption{loopback}, do.ErrReplayed, 2, 1},
		"replayed":            {"POST", "/", []do.MiddlewareOption{do.ReplayResult()}, []do.RoundTripperOption{loopback}, nil, 2, 1},
		"safe":                {"GET", "/", nil, nil, nil, 2, 2},
		"an idempotent route": {"PUT", "/carts/7", []do.MiddlewareOption{routes}, []do.RoundTripperOption{routes}, nil, 2, 2},
		"another route":       {"PUT", "/carts/7/items", []do.MiddlewareOption{routes}, []do.RoundTripperOption{routes}, do.ErrOutcomeUnknown, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, c.server...)
			s.lose.Store(1)
			var body io.Reader
			if c.method != "GET" {
				body = strings.NewReader("x")
			}
			if _, err := fetch(t.Context(), s.transport, c.method, s.url+c.path, body, c.client...); c.class != nil {
				sendertest.WantClass(t, err, c.class, c.class)
			} else if err != nil {
				t.Error(err)
			}
			equal(t, "sends", s.sends.Load(), c.sends)
			equal(t, "runs", s.runs.Load(), c.runs)
		})
	}
}

func TestTheRoundTripperOwnsEverySend(t *testing.T) {
	for method, want := range map[string]int64{"POST": 1, "DELETE": 1, "GET": 5} {
		for name, start := range protocols {
			t.Run(method+" "+name, func(t *testing.T) {
				server, client, sends := dropper(t, start)
				sendertest.WantClass(t, sendertest.Err(fetch(t.Context(), client.Transport, method, server.URL, nil)), do.ErrOutcomeUnknown)
				equal(t, "sends", sends.Load(), want)
			})
		}
		for name, code := range resetCodes {
			t.Run(method+" "+name, func(t *testing.T) {
				url, streams := resetter(t, code)
				class, want := do.ErrOutcomeUnknown, want
				if name == "REFUSED_STREAM" {
					class, want = do.ErrNotRun, 5
				}
				sendertest.WantClass(t, sendertest.Err(fetch(t.Context(), h2c(), method, url, nil)), class)
				equal(t, "streams", streams.Load(), want)
			})
		}
	}
}

func TestAProxysLastAnswerIsReturned(t *testing.T) {
	var sends atomic.Int64
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		_, _ = fmt.Fprint(w, sends.Add(1))
	}))
	sendertest.Want(t, "502 1")(fetch(t.Context(), server.Client().Transport, "POST", server.URL, nil))
	sendertest.Want(t, "502 6")(fetch(t.Context(), server.Client().Transport, "POST", server.URL, nil, loopback))
}

func TestPlainKeys(t *testing.T) {
	var keys []string
	next := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		keys = append(keys, r.Header.Get("Idempotency-Key"))
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	})
	ctx := do.WithKey(t.Context(), "chosen")
	sendertest.Want(t, "200 ")(fetch(ctx, next, "POST", "http://127.0.0.1", nil))
	sendertest.Want(t, "200 ")(fetch(ctx, next, "GET", "http://127.0.0.1", nil))
	own := post("http://127.0.0.1/", "own", "").WithContext(ctx)
	response, err := do.RoundTripper(next).RoundTrip(own)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	equal(t, "keys", fmt.Sprintf("%q", keys), `["\"chosen\"" "" "own"]`)
	equal(t, "headers of the caller's request", len(own.Header), 2)
}

func TestAttemptTimeoutSparesTheResponsesBody(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		attempts := 0
		next := roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if attempts++; attempts == 1 {
				<-r.Context().Done()
				return nil, r.Context().Err()
			}
			body, w := io.Pipe()
			time.AfterFunc(time.Minute, func() { w.CloseWithError(r.Context().Err()) })
			return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
		})
		sendertest.Want(t, "200 ")(fetch(t.Context(), next, "GET", "http://127.0.0.1", nil, do.AttemptTimeout(time.Second)))
		equal(t, "attempts", attempts, 2)
	})
}

func TestAnotherCallsAttemptPassesUntouched(t *testing.T) {
	impl := new(probe.Impl)
	var sends atomic.Int64
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		restarted := dispatch(impl)
		if sends.Add(1) == 1 {
			r.Header.Del("Do-Stamp") // lets it run on a ledger that is newer than the call
			answer(restarted, r)
			panic(http.ErrAbortHandler)
		}
		restarted.ServeHTTP(w, r)
	}))
	client := &http.Client{Transport: do.RoundTripper(server.Client().Transport, loopback)}
	err := sendertest.Err(probe.NewProbeClient(do.HTTP(server.URL, do.WithHTTPClient(client)), quick).Once(t.Context(), 0))
	sendertest.WantFailure(t, err, "stale", 2)
	equal(t, "runs", impl.Runs(), 1)
}

func TestRedirects(t *testing.T) {
	var tokens []string
	elsewhere := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { tokens = append(tokens, r.Header.Get("Authorization")) }))
	var lose atomic.Bool
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lose.Swap(false) {
			panic(http.ErrAbortHandler)
		}
		status, _ := strconv.Atoi(r.URL.Path[1:])
		http.Redirect(w, r, r.URL.RawQuery, status)
	}))
	send := func(status, target string) (string, error) {
		return fetch(t.Context(), server.Client().Transport, "POST", server.URL+"/"+status+"?"+target, strings.NewReader("x"), loopback,
			do.WithHeaders(func(_ context.Context, h http.Header) error { h.Set("Authorization", "secret"); return nil }))
	}
	sendertest.Want(t, "200 ")(send("307", elsewhere.URL))
	lose.Store(true)
	sendertest.WantClass(t, sendertest.Err(send("307", elsewhere.URL)), do.ErrOutcomeUnknown)
	equal(t, "what the other host saw", fmt.Sprintf("%q", tokens), `[""]`)
	sendertest.WantClass(t, sendertest.Err(send("303", "http://"+testserver.FreeAddr(t))), do.ErrOutcomeUnknown)
}
