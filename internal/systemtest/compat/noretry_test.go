package compat

import (
	"context"
	"net/http"
	"net/http/httptest"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// unusedLedger is made ahead of the scenes, since making one moves their fake clock.
var unusedLedger = ledger.NewMemory()

// withNoRetry returns ctx as a handler gets it whose caller said not to retry.
func withNoRetry(ctx context.Context) context.Context {
	r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
	r.Header.Set(wire.HeaderNoRetry, "1")
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { ctx = r.Context() })
	do.Middleware(unusedLedger)(handler).ServeHTTP(httptest.NewRecorder(), r)
	return ctx
}

// hasNoRetry reports whether a request made under ctx passes that mark on.
func hasNoRetry(ctx context.Context) bool {
	response, err := do.RoundTripper(mirror{}).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.Header[wire.HeaderNoRetry] != nil
}

// A mirror answers a request with its own headers.
type mirror struct{}

func (mirror) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: r.Header, Body: http.NoBody}, nil
}
