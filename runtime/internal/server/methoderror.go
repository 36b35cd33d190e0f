package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/server/admit"
)

// MethodFailed answers with the method's own error, which p describes, and decides
// whether its key stays used. A status below 500 says that the error is a declared one.
func (r *Request) MethodFailed(ctx context.Context, err error, p *wire.Problem) admit.Result {
	doubt := p.Doubt || errors.Is(err, callerr.ErrOutcomeUnknown)
	switch tryAgain := p.Code == wire.Unavailable; {
	case tryAgain && doubt:
		p.Code, p.Status, p.Ran, p.Retry = wire.OutcomeUnknown, http.StatusInternalServerError, true, true
		return r.Failure(p, true)
	case tryAgain:
		r.Ran = false
		return r.Failure(p, true)
	}
	// A method that was cut off by its context may have stopped anywhere.
	stopped := ctx.Err() != nil && errors.Is(err, ctx.Err())
	declared := p.Status < http.StatusInternalServerError
	// One caller's timeout is not the outcome of a key that may run again. Drivers and
	// other services report it in words of their own, so any undeclared error counts.
	runAgain := r.Policy.Retryable && r.Policy.UsesLedger() && !r.Policy.Transactional && (stopped || !declared && admit.CutOff(ctx))
	p.Ran, p.Doubt = true, doubt || stopped || runAgain
	result := r.Failure(p, runAgain || r.Policy.Transactional && !declared)
	if !p.Doubt { // a conflict is answered as "not run", which would hide the doubt
		result.Err = err
	}
	return result
}
