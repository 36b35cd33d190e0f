package do

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/bridge"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server/admit"
)

// A run is one attempt on its way through a dispatcher.
type run struct {
	*Dispatcher
	attempt *Attempt
	arrived time.Time
	method  *bridge.Method
	ctx     scope.Context // the method's; its scope is filled in on the way there
	args    any
	impl    any

	ran   bool
	reply Reply // what the method answered
}

// invoke runs the method, and says what the ledger is to do about it.
func (r *run) invoke(ctx context.Context, tx *sql.Tx) (e admit.Ending) {
	defer func() {
		if value := recover(); value != nil {
			r.server.logPanic(ctx, r.attempt.CallInfo, value)
			e = r.fail(methodPanicked(), tx != nil)
		}
	}()
	r.ctx.Context, r.ctx.Scope.Tx, r.ran = ctx, tx, true
	results, err := r.method.Run(&r.ctx, r.impl, r.args)
	if err != nil {
		return r.failWith(ctx, err, tx != nil)
	}
	body, err := codec.EncodeResults(results)
	if err == nil && len(body) > r.server.maxReply {
		err = fmt.Errorf("it takes %d bytes; the limit is %d (do.MaxReplyBytes)", len(body), r.server.maxReply)
	}
	if err != nil {
		return r.fail(wire.AfterRun(wire.OutcomeUnknown, "the method ran, and its reply cannot be sent: "+r.server.textOf(err)), tx != nil)
	}
	r.reply = Reply{Status: http.StatusOK, Body: body}
	return admit.Ending{Outcome: wire.Outcome{Status: http.StatusOK, Body: body}}
}

// failWith answers with the method's own error.
func (r *run) failWith(ctx context.Context, err error, inTransaction bool) admit.Ending {
	p := r.server.problemOf(wire.MethodError, err, r.service.Errors())
	doubt := errors.Is(err, ErrOutcomeUnknown)
	switch tryAgain := p.Code == wire.Unavailable; {
	case tryAgain && doubt:
		p.Code, p.Status, p.Ran, p.Retry = wire.OutcomeUnknown, http.StatusInternalServerError, true, true
		return r.fail(p, true)
	case tryAgain:
		r.ran = false
		return r.fail(p, true)
	}
	// A method that was cut off by its context may have stopped anywhere.
	p.Ran, p.Doubt = true, doubt || ctx.Err() != nil && errors.Is(err, ctx.Err())
	declared := p.Status == http.StatusBadRequest
	return r.fail(p, inTransaction && !declared)
}

// fail answers with a problem, and either frees the key or records the problem.
func (r *run) fail(p *wire.Problem, free bool) admit.Ending {
	p.Released = free
	r.reply = *problemReply(p)
	return admit.Ending{Outcome: wire.Outcome{Status: p.Status, Body: r.reply.Body}, Free: free, UndoWrites: true}
}
