package do

import (
	"context"
	"net/http"

	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server/dispatch"
)

// A Dispatcher serves one annotated interface, and lets no retry run a method
// twice unless its author allowed it. Generated constructors return one. It is an
// [http.Handler].
type Dispatcher dispatch.Dispatcher

// Path returns the pattern to mount the dispatcher on, such as "/cart.Cart/". A
// prefix may go before it.
func (d *Dispatcher) Path() string { return (*dispatch.Dispatcher)(d).Path() }

// Shutdown makes [Dispatcher.Ready] false. After the [ShutdownDelay] it answers new
// calls "unavailable", waits for the running ones, and closes all objects. If ctx
// ends first it returns its error, and the calls and the closing run on. Close the
// ledger after it.
func (d *Dispatcher) Shutdown(ctx context.Context) error {
	return (*dispatch.Dispatcher)(d).Shutdown(ctx)
}

// ServeHTTP serves POST {base}/{service}/{method}.
func (d *Dispatcher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*dispatch.Dispatcher)(d).ServeHTTP(w, r)
}

// Serve answers one attempt. It is the far end of a [Sender]; over HTTP,
// [Dispatcher.ServeHTTP] does this. The context should end when the caller's
// connection does, which a claimed method outlives.
func (d *Dispatcher) Serve(ctx context.Context, a *Attempt) *Reply {
	attempt := message.Attempt{
		Target: message.Target(a.CallInfo), Key: a.Key, Chosen: a.Chosen, Stamp: a.Stamp, Age: a.Age, Deadline: a.Deadline,
		NoRetry: a.NoRetry, Chain: a.Chain, Header: a.Header, Body: a.Body,
	}
	httpwire.ReadAdditions(&attempt, a.Header)
	r := (*dispatch.Dispatcher)(d).Serve(ctx, attempt)
	return &Reply{Status: r.Status, Body: r.Body, Replayed: r.Replayed, RetryAfter: r.RetryAfter}
}
