package openapi_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/ledger"
)

// allowOrigin is the handler that the manual shows.
func allowOrigin(origin string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Access-Control-Allow-Origin", origin)
		h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Idempotency-Key, Do-Object, Do-Deadline, Do-Redo, Do-Stamp")
		h.Set("Access-Control-Expose-Headers", "Do-Version, Do-Code, Idempotent-Replayed, Retry-After")
		if r.Method == http.MethodOptions {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func TestManualAllowsEveryHeaderOfTheDocument(t *testing.T) {
	reply := httptest.NewRecorder()
	handler := allowOrigin("https://shop.example", probe.NewProbeDispatcher(&probe.Impl{}, ledger.NewMemory()))
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodOptions, "/probe.Probe/Once", nil))
	if reply.Code != http.StatusNoContent {
		t.Errorf("the preflight got %d", reply.Code)
	}
	check := func(list, name string) {
		if !strings.Contains(reply.Header().Get(list), name) {
			t.Errorf("%s lacks %s", list, name)
		}
	}
	document := parse(t, golden(t))
	for _, path := range document.Paths {
		for _, p := range path.Post.Parameters {
			check("Access-Control-Allow-Headers", p.Name)
		}
	}
	for _, response := range document.Components.Responses {
		for name := range response.Headers {
			check("Access-Control-Expose-Headers", name)
		}
	}
}
