package dogrpc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"google.golang.org/grpc"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/ledger"
)

// UnaryServerInterceptor makes each method run at most once for each key, and answers a
// replay with the stored reply or status. The key is the request's request_id, the one
// that [UnaryClientInterceptor] sent, or the metadata idempotency-key.
//
// A call without a key is not recorded, though callers, guards and limits apply to it.
// The context of a call with one outlives the caller's connection, and keeps its deadline.
//
// In a chain, put it after authentication, so that a replay is checked too, and before
// anything that turns errors into statuses. It panics if the ledger is nil or an option
// is wrong. For one that can be shut down, use [NewDeduplicator].
func UnaryServerInterceptor(l ledger.Ledger, opts ...ServerOption) grpc.UnaryServerInterceptor {
	return NewDeduplicator(l, opts...).Intercept
}

// A Deduplicator is a [UnaryServerInterceptor] with a readiness check and a Shutdown.
type Deduplicator struct {
	server  *server.Server
	ledger  ledger.Ledger
	methods methods
}

// NewDeduplicator takes the same arguments as [UnaryServerInterceptor], and panics as it does.
func NewDeduplicator(l ledger.Ledger, opts ...ServerOption) *Deduplicator {
	d := &Deduplicator{ledger: l}
	var err error
	shared := []do.ServerOption{do.MaxRequestBytes(math.MaxInt), do.MaxReplyBytes(math.MaxInt)} // gRPC has limits of its own
	for _, opt := range opts {
		if own, ok := opt.(methodOption); ok {
			err = errors.Join(err, d.methods.apply(own))
		} else {
			shared = append(shared, opt)
		}
	}
	config := server.Configure(shared)
	if err := errors.Join(err, config.Err, d.checkServable(l, &config)); err != nil {
		panic("dogrpc: " + err.Error())
	}
	for i, guard := range config.Guards {
		config.Guards[i] = func(ctx context.Context, t message.Target, caller string, args map[string]any) error {
			t.Service = strings.TrimPrefix(t.Service, wire.GRPCPrefix)
			return guard(ctx, t, caller, args)
		}
	}
	d.server = server.New(l, config, nil)
	return d
}

func (d *Deduplicator) checkServable(l ledger.Ledger, config *server.Config) error {
	if l == nil {
		return errors.New("the ledger is nil")
	}
	if config.Objects != server.DefaultConfig().Objects {
		return errors.New("an option is for named objects, and a gRPC service has none")
	}
	_, transacts := l.(ledger.Transactor)
	for name, m := range d.methods.byName.Range {
		if m.(*method).transactional && !transacts {
			return fmt.Errorf("%s is transactional, and a %T has no transactions; use a SQL ledger", name, l)
		}
	}
	return nil
}

// Intercept is the [grpc.UnaryServerInterceptor].
func (d *Deduplicator) Intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if strings.HasPrefix(info.FullMethod, "/grpc.health.v1.Health/") { // a probe has no credentials, and must not be shed
		return handler(ctx, request)
	}
	x := &exchange{server: d.server, ledger: d.ledger, request: request, handler: handler}
	if s, ok := info.Server.(*settler); ok {
		x.beginSettle(s, &d.methods)
	} else {
		x.method = d.methods.get(info.FullMethod)
		x.Observed = x.method.observed
		if outer, ok := ctx.Value(claimant{}).(*exchange); ok && outer.Target == x.method.recorded {
			return x.serveNested(ctx, outer) // a second claim would wait for the first
		}
	}
	return x.serve(ctx, info.FullMethod)
}

// Ready reports whether d wants new calls, which it does until Shutdown is called.
func (d *Deduplicator) Ready() bool { return d.server.Ready() }

// Shutdown is as [do.Dispatcher.Shutdown]. Call it after [grpc.Server.GracefulStop], which
// moves clients to other replicas, and before closing the ledger.
func (d *Deduplicator) Shutdown(ctx context.Context) error { return d.server.Shutdown(ctx) }
