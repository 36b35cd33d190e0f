package do

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/dispatch"
)

// ShutdownDelay makes Shutdown go on serving calls for d after the readiness check
// has begun to fail. Give it the time that your load balancer takes to notice. By
// default there is no delay, and the calls that still arrive must retry.
func ShutdownDelay(d time.Duration) HandlerOption {
	return handlerOption{func(c *server.Config) {
		if c.ShutdownDelay = d; d < 0 {
			c.Check(fmt.Errorf("do.ShutdownDelay is %v; it must not be negative", d))
		}
	}}
}

// Ready reports whether the dispatcher wants new calls, which it does until
// [Dispatcher.Shutdown] is called. It does not ask the ledger: an outage of a shared
// database would take all replicas out at once, with the methods that do not need it.
func (d *Dispatcher) Ready() bool { return (*dispatch.Dispatcher)(d).Server().Ready() }

// ReadyHandler returns a readiness check for a load balancer. It answers 200 while
// all the servers are ready, and 503 otherwise. A [Dispatcher] and a [Deduplicator]
// are such servers, and so is any check of your own.
func ReadyHandler(servers ...interface{ Ready() bool }) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		for _, s := range servers {
			if !s.Ready() {
				http.Error(w, "not ready", http.StatusServiceUnavailable)
				return
			}
		}
		_, _ = io.WriteString(w, "ready\n") // the status is what counts
	})
}
