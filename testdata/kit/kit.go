// Package kit is what the generator's cases use to run their generated code.
package kit

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// Relay, if set, is the URL of a proxy that the stubs of [Connect] call through. The
// server's address follows it in the path.
var Relay string

// Connect serves impl on a loopback socket, and returns a stub for it. Its
// first two arguments are the generated constructors.
func Connect[S, C any](
	t *testing.T,
	newClient func(*do.Transport, ...do.ClientOption) C,
	newDispatcher func(S, ledger.Ledger, ...do.ServerOption) *do.Dispatcher,
	impl any,
) S {
	server := httptest.NewServer(newDispatcher(impl.(S), ledger.NewMemory()))
	url := server.URL
	if Relay != "" {
		url = Relay + "/" + server.Listener.Addr().String()
	}
	transport := do.HTTP(url)
	t.Cleanup(func() {
		transport.Close()
		server.Close()
	})
	return any(newClient(transport)).(S)
}

// Post calls a method as curl would, and returns the reply's body.
func Post(t *testing.T, d *do.Dispatcher, path, body string) string {
	server := httptest.NewServer(d)
	defer server.Close()
	req, err := http.NewRequestWithContext(context.Background(), http.MethodPost, server.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", body)
	resp, err := server.Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(reply))
}

// List gathers a call's results, for Equal.
func List(values ...any) []any { return values }

// Equal fails the test unless got holds exactly the wanted values.
func Equal(t *testing.T, got []any, want ...any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %#v\nwant %#v", got, want)
	}
}
