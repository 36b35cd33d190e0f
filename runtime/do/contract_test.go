package do_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestContractInProcess(t *testing.T) {
	sendertest.Run(t, func(_ *testing.T, d *do.Dispatcher, opts ...do.TransportOption) *do.Transport {
		return do.InProcess(d, opts...)
	})
}

func TestContractOverHTTP(t *testing.T) {
	sendertest.Run(t, func(t *testing.T, d *do.Dispatcher, opts ...do.TransportOption) *do.Transport {
		mux := http.NewServeMux()
		mux.Handle("/api"+d.Path(), d)
		return do.HTTP(serve(t, mux).URL+"/api/", httpOptions(opts)...)
	})
}

func TestContractOverHTTP2(t *testing.T) {
	sendertest.Run(t, func(t *testing.T, d *do.Dispatcher, opts ...do.TransportOption) *do.Transport {
		server := serveHTTP2(t, d)
		return do.HTTP(server.URL, append(httpOptions(opts), do.WithHTTPClient(server.Client()))...)
	})
}

func httpOptions(opts []do.TransportOption) (converted []do.HTTPOption) {
	for _, opt := range opts {
		converted = append(converted, opt)
	}
	return converted
}

func serve(t *testing.T, h http.Handler) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

func serveHTTP2(t *testing.T, h http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(h)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}
