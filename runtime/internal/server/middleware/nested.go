package middleware

import (
	"reflect"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// claimant is the context key of the exchange whose handler is running.
type claimant struct{}

// serveNested serves a request whose record an outer middleware has claimed already,
// and reports whether it was one. A request that a handler makes up, with another
// path or key, is not.
func (x *exchange) serveNested() bool {
	ctx := x.r.Context()
	outer, ok := ctx.Value(claimant{}).(*exchange)
	if !ok || outer.Target != x.Target || httpwire.First(outer.Header, wire.HeaderKey) != httpwire.First(x.Header, wire.HeaderKey) {
		return false
	}
	if outer.server != x.server {
		if l := x.config.Ledger; !reflect.ValueOf(l).Comparable() || l != outer.config.Ledger {
			return false
		}
		// This one may know its callers in another way, and then has another record.
		probe := x.Request
		own, p := x.server.Bypass(ctx, &probe)
		if p != nil {
			x.writeProblem(p)
			return true
		}
		if x.server.Identify != nil && own.Caller != scope.From(ctx).Caller {
			return false
		}
	}
	if x.Policy.Transactional && !outer.Policy.Transactional {
		const why = "an outer do.Middleware has claimed the key without a transaction; give do.TransactionalRoutes to that one"
		x.server.ErrorLog().ErrorContext(ctx, "dogen: a transactional handler cannot run", "error", why)
		x.writeProblem(wire.NewProblem(wire.MethodError, why))
		return true
	}
	x.next.ServeHTTP(x.w, x.r)
	return true
}
