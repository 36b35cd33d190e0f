package do_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// padded returns arguments of the given length, with which a sleeper takes that many seconds.
func padded(seconds, length int) io.Reader {
	return strings.NewReader(fmt.Sprintf("%-*s", length, fmt.Sprintf(`{"n":%d}`, seconds)))
}

func callRequest(method string, body io.Reader, length int64) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/probe.Probe/"+method, body)
	r.ContentLength, r.Header = length, http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {rand.Text()}}
	return r
}

func TestBytesInFlight(t *testing.T) {
	const limit = 100 << 10
	for name, newHandler := range map[string]func() http.Handler{
		"dispatcher": func() http.Handler { return dispatch(sleeper(), do.MaxInFlightBytes(limit)) },
		"middleware": func() http.Handler {
			return do.Middleware(ledger.NewMemory(), do.MaxInFlightBytes(limit))(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				var seconds int
				_, _ = fmt.Fscanf(r.Body, `{"n":%d}`, &seconds)
				time.Sleep(time.Duration(seconds) * time.Second)
			}))
		},
	} {
		bubble(t, name, func(t *testing.T) {
			handler := newHandler()
			status := func(body io.Reader, length int64) int {
				w := httptest.NewRecorder()
				handler.ServeHTTP(w, callRequest("Once", body, length))
				return w.Code
			}
			go func() { equal(t, "the first call", status(padded(1, 80<<10), 80<<10), http.StatusOK) }()
			synctest.Wait()
			equal(t, "one too many, unread", status(iotest.ErrReader(errBroken), 80<<10), http.StatusTooManyRequests)
			equal(t, "one too many, of unknown length", status(padded(0, 80<<10), -1), http.StatusTooManyRequests)
			equal(t, "one that broke off", status(iotest.ErrReader(errBroken), 20<<10), http.StatusServiceUnavailable)
			equal(t, "one that fits", status(padded(0, 20<<10), 20<<10), http.StatusOK)
			equal(t, "one that fits, of unknown length", status(padded(0, 10<<10), -1), http.StatusOK)

			time.Sleep(2 * time.Second) // the whole budget must be free again for the next
			go func() { equal(t, "one over the limit, alone", status(padded(1, 2*limit), 2*limit), http.StatusOK) }()
			synctest.Wait()
			equal(t, "a small one beside it", status(padded(0, 100), 100), http.StatusOK)
			time.Sleep(2 * time.Second)
		})
	}
}

// A slowReader is the writer of a caller that takes a second to read its reply.
type slowReader struct{ *httptest.ResponseRecorder }

func (w slowReader) Write(p []byte) (int, error) { time.Sleep(time.Second); return len(p), nil }

func TestRepliesCountUntilTheyAreSent(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		d := dispatch(new(probe.Impl), do.MaxInFlightBytes(100<<10))
		for range 2 {
			go d.ServeHTTP(slowReader{httptest.NewRecorder()}, callRequest("Echo", strings.NewReader(`{"padding":60000}`), -1))
			synctest.Wait()
		}
		c := probe.NewProbeClient(do.InProcess(d))
		sendertest.WantClass(t, sendertest.Err(c.Once(t.Context(), 0)), do.ErrNotRun, do.ErrOverloaded)
		time.Sleep(2 * time.Second)
		sendertest.Want(t, 3)(c.Once(t.Context(), 0))
	})
}

func TestOneCallerCannotFillTheMemoryLedger(t *testing.T) {
	d := probe.NewProbeDispatcher(new(probe.Impl), ledger.NewMemory(ledger.MaxBytes(64<<10)), quiet,
		do.WithCaller(func(_ context.Context, h http.Header) (string, error) { return h.Get("User"), nil }))
	call := func(user string, key int) error {
		as := do.WithHeaders(func(_ context.Context, h http.Header) error { h.Set("User", user); return nil })
		return sendertest.Err(probe.NewProbeClient(do.InProcess(d, as)).Stored(do.WithKey(t.Context(), fmt.Sprint(key)), 0))
	}
	var err error
	for key := 0; err == nil; key++ {
		err = call("greedy", key)
	}
	sendertest.WantClass(t, err, do.ErrNotRun, do.ErrOverloaded)
	if ann, bob := call("ann", 0), call("bob", 0); ann != nil && bob != nil { // by rare chance, one has the same share
		t.Error(ann)
	}
}
