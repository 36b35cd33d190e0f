package do_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

func TestAllowOrigins(t *testing.T) {
	listed := []string{"https://Shop.example", "https://*.shop.example", "http://localhost:*", "http://[::1]:8080"}
	for _, c := range []struct {
		origins      []string
		origin, want string
	}{
		{listed, "https://shop.example", "https://shop.example"},
		{listed, "https://eu.shop.example", "https://eu.shop.example"},
		{listed, "http://localhost:5173", "http://localhost:5173"},
		{listed, "http://[::1]:8080", "http://[::1]:8080"},
		{listed, "http://shop.example", ""},
		{listed, "https://myshop.example", ""},
		{listed, "https://shop.example.other.example", ""},
		{listed, "null", ""},
		{nil, "https://shop.example", ""},
		{[]string{"*"}, "https://shop.example", "*"},
		{[]string{"*"}, "null", "*"},
	} {
		impl := &probe.Impl{}
		d := probe.NewProbeDispatcher(impl, ledger.NewMemory(), do.AllowOrigins(c.origins...))
		send := func(method string) *httptest.ResponseRecorder {
			r, w := httptest.NewRequest(method, "/probe.Probe/Once", nil), httptest.NewRecorder()
			r.Header = http.Header{"Origin": {c.origin}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {"do-stamp,x-own"}}
			d.ServeHTTP(w, r)
			cookies := w.Header().Get("Access-Control-Allow-Credentials") == "true"
			if got := w.Header().Get("Access-Control-Allow-Origin"); got != c.want || cookies != (c.want == c.origin) {
				t.Errorf("%s from %s to %q allows %q, cookies %v", method, c.origin, c.origins, got, cookies)
			}
			return w
		}
		preflight, refusal := send(http.MethodOptions), send(http.MethodPost)
		allowed := preflight.Code == http.StatusNoContent && preflight.Header().Get("Access-Control-Allow-Headers") == "do-stamp,x-own"
		readable := strings.Contains(refusal.Header().Get("Access-Control-Expose-Headers"), "Do-Version")
		if want := c.want != ""; allowed != want || readable != want || impl.Runs() != 0 {
			t.Errorf("from %s to %q: preflight passed %v, refusal readable %v, %d runs", c.origin, c.origins, allowed, readable, impl.Runs())
		}
	}
}

func TestAllowOriginsRefusesWhatIsNoOrigin(t *testing.T) {
	for _, origin := range []string{"", "shop.example", "https://shop.example/", "https://shop.example:443", "https://*shop.example", "null"} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "is not an origin") {
					t.Errorf("%q: the panic is %s", origin, got)
				}
			}()
			probe.NewProbeDispatcher(&probe.Impl{}, ledger.NewMemory(), do.AllowOrigins(origin))
		}()
	}
}
