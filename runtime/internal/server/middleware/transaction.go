package middleware

import (
	"context"
	"net/http"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/server/admit"
)

// verdict reads from a transactional handler's response what becomes of its writes.
// A 4xx counts as a declared error does for a method, and a 5xx as any other error.
func (x *exchange) verdict(ctx context.Context) admit.Result {
	r := x.recorder
	if x.cutShort() { // the handler may have had only part of the upload, whatever it says
		return x.Failure(admit.CallerGone(), true)
	}
	if r.status == 0 && (underEcho(x.w) || bypassed(x.w)) {
		return x.rollBack(ctx, "the transactional handler wrote no response before do.Middleware returned; wrap the whole router in it")
	}
	if r.end(); !r.keep {
		return x.rollBack(ctx, errTooLarge.Error())
	}
	x.Memory.Add(len(r.body))
	grpcStatus := httpwire.First(r.header, http.TrailerPrefix+"Grpc-Status") // gRPC fails with a 200
	refused := r.status >= http.StatusBadRequest
	failed := r.status >= http.StatusInternalServerError || grpcStatus != "" && grpcStatus != "0"
	return admit.Result{Outcome: r.stored(), Free: failed, UndoWrites: refused}
}

// rollBack answers in place of a handler whose response cannot be judged.
func (x *exchange) rollBack(ctx context.Context, why string) admit.Result {
	x.server.ErrorLog().ErrorContext(ctx, "dogen: a handler's transaction was rolled back", "error", why)
	return x.Failure(wire.AfterRun(wire.MethodError, why), true)
}
