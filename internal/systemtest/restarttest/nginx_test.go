package restarttest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
)

// nginx sends a GOAWAY after 1,000 requests, and ignores those that are on their way.
// The backend does not deduplicate, so only a request that was not sent is retried.
func TestPostsThroughNginxOverHTTP2(t *testing.T) {
	const callers, each = 50, 200
	var runs atomic.Int64
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { runs.Add(1) }))
	defer backend.Close()
	url := testserver.StartNginx(t, `
		upstream backend { server `+backend.Listener.Addr().String()+`; keepalive 64; }
		server {
			listen {{listen}} http2;
			location / { proxy_pass http://backend; proxy_http_version 1.1; proxy_set_header Connection ""; }
		}`)
	client := &http.Client{Transport: do.RoundTripper(&http.Transport{Protocols: h2c()}, do.Backoff(10*time.Millisecond, time.Second))}
	defer client.CloseIdleConnections()

	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			for range each {
				response, err := client.Post(url, "text/plain", strings.NewReader("pay"))
				if err != nil {
					t.Error(err)
					continue
				}
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		})
	}
	if all.Wait(); runs.Load() != callers*each {
		t.Errorf("%d runs of %d requests", runs.Load(), callers*each)
	}
}
