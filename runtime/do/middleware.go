package do

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/middleware"
	"github.com/dogen/dogen/runtime/ledger"
)

// Middleware makes a handler run at most once for each Idempotency-Key, as the
// IETF draft of that header describes. An unsafe request without a key gets 400,
// one whose key came with another payload 422, and a replay 409, unless
// [ReplayResult] is given. Safe methods and [IdempotentRoutes] pass through, and
// the safe ones without [WithCaller].
//
// The handler's context outlives the caller's connection, keeps its deadline, and has
// [Key] and [Caller].
// Middleware panics if the ledger is nil or an option is out of range.
// For one that can be shut down, use [NewDeduplicator].
func Middleware(l ledger.Ledger, opts ...MiddlewareOption) func(http.Handler) http.Handler {
	return NewDeduplicator(l, opts...).Wrap
}

// A Deduplicator is a [Middleware] with a readiness check and a Shutdown.
type Deduplicator struct {
	config middleware.Config
	server *server.Server
}

// NewDeduplicator takes the same arguments as [Middleware], and panics as it does.
func NewDeduplicator(l ledger.Ledger, opts ...MiddlewareOption) *Deduplicator {
	config := middleware.Config{Config: server.DefaultConfig(), Ledger: l}
	for _, opt := range opts {
		opt.applyToMiddleware(&config)
	}
	if l == nil {
		config.Check(errors.New("the ledger is nil"))
	}
	if _, transacts := l.(ledger.Transactor); len(config.Transactional) > 0 && !transacts {
		config.Check(fmt.Errorf("do.TransactionalRoutes needs transactions, and a %T has none; use the sqlite or postgres ledger", l))
	}
	if config.Err != nil {
		panic("do.Middleware: " + config.Err.Error())
	}
	return &Deduplicator{config: config, server: server.New(l, config.Config, nil)}
}

// Wrap is the middleware. All the handlers that it wraps share d's limits.
func (d *Deduplicator) Wrap(next http.Handler) http.Handler {
	return middleware.Wrap(d.server, &d.config, next)
}

// Ready reports whether d wants new requests, which it does until Shutdown is called.
func (d *Deduplicator) Ready() bool { return d.server.Ready() }

// Shutdown is as [Dispatcher.Shutdown]. Requests that pass through, such as a GET,
// are neither refused nor waited for: [http.Server.Shutdown] does that.
func (d *Deduplicator) Shutdown(ctx context.Context) error { return d.server.Shutdown(ctx) }
