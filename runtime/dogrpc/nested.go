package dogrpc

import (
	"context"
	"fmt"
	"net/http"
	"reflect"

	"google.golang.org/grpc/status"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server/admit"
)

// claimant is the context key of the exchange whose handler is running.
type claimant struct{}

// A nested is the [server.Handler] of a call that an outer interceptor in the chain has
// admitted. It takes the call through its own pipeline, and claims nothing.
type nested struct {
	*exchange
	outer *exchange
	scope scope.Scope // the outer one's, with its record and its transaction

	handlerErr error
}

// serveNested serves a call that outer is serving already.
func (x *exchange) serveNested(ctx context.Context, outer *exchange) (any, error) {
	if x.server == outer.server { // twice is as once
		return x.handler(ctx, x.request)
	}
	n := &nested{exchange: x, outer: outer, scope: *scope.From(ctx)}
	if x.server.ReadsHeaders() {
		x.Header = incomingHeader(ctx)
	}
	x.Memory = x.server.Hold()
	defer x.Memory.Release()
	x.server.Serve(ctx, &x.Request, n)
	if x.problem == nil || n.handlerErr != nil {
		return x.reply, n.handlerErr
	}
	return nil, &nestedError{outer, x.problem}
}

func (n *nested) Read() *wire.Problem {
	if p := n.exchange.Read(); p != nil {
		return p
	}
	if why := n.conflict(); why != "" {
		n.server.ErrorLog().ErrorContext(n.outer.ctx.Context, "dogen: a method cannot run", "service", n.Observed.Service, "method", n.Observed.Method, "error", why)
		return wire.NewProblem(wire.MethodError, why)
	}
	n.Key, n.OwnKey, n.Policy = n.scope.Key, "", policy.Policy{Retryable: true}
	n.NoRetry, n.Chain = n.scope.NoRetry, n.scope.Waiting()
	return nil
}

// conflict says which of this interceptor's options the outer one does not honour, if any.
func (n *nested) conflict() string {
	const format = "an outer dogrpc interceptor has admitted the call %s; give dogrpc.%s to that one"
	switch m, outer := n.method, n.outer.method; {
	case m.transactional && !outer.transactional:
		return fmt.Sprintf(format, "without a transaction", "Transactional")
	case m.transactional && (!reflect.ValueOf(n.ledger).Comparable() || n.ledger != n.outer.ledger):
		return fmt.Sprintf(format, "in a transaction of another ledger", "Transactional and this ledger")
	case !m.retryable && outer.retryable && m.declaredRetryable():
		return fmt.Sprintf(format, "as retryable", "NotRetryable")
	case n.OwnKey != "" && m.keyField != defaultKeyField && m.keyField != outer.keyField:
		return fmt.Sprintf(format, "under another key", "KeyField")
	}
	return ""
}

func (n *nested) Invoke(ctx context.Context) admit.Result {
	if n.server.Identify != nil {
		n.scope.Caller = scope.From(ctx).Caller
	}
	if n.reply, n.handlerErr = n.handler(scope.With(ctx, n.scope), n.request); n.handlerErr != nil {
		return n.methodFailed(ctx, n.handlerErr) // for this one's observers
	}
	return admit.Result{Outcome: wire.Outcome{Status: http.StatusOK}}
}

// A nestedError takes an inner interceptor's problem to the outer one, which answers with it.
type nestedError struct {
	outer   *exchange
	problem *wire.Problem
}

func (e *nestedError) Error() string              { return e.GRPCStatus().Err().Error() }
func (e *nestedError) GRPCStatus() *status.Status { return statusOf(e.problem) }

// nestedFailed answers with an inner interceptor's problem. A refusal frees the key.
func (x *exchange) nestedFailed(p *wire.Problem) admit.Result {
	x.Ran = p.Ran
	return x.Failure(p, !p.Ran || x.Policy.Transactional)
}
