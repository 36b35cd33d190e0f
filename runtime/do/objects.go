package do

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"io"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/internal/server/objects"
)

// A chain names each waiting object by the start of its digest, in hex.
const (
	chainLinkBytes = 8
	maxChain       = 128 * (2*chainLinkBytes + 1)
)

// admitToObject waits for the object's turn, and admits the call while it has it.
// The wait comes first, so that a call which gives up has not used its key.
func (r *run) admitToObject(conn context.Context, request *admit.Request) admit.Decision {
	digest := wire.Hash(r.service.Name, r.attempt.Object)
	turn := &scope.Turn{Object: hex.EncodeToString(digest[:chainLinkBytes])}
	if strings.Contains(r.attempt.Chain, turn.Object) {
		return admit.Decision{Problem: badRequest("a cycle of calls: the object is itself waiting on this call")}
	}
	ctx := conn
	if !request.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(conn, request.Deadline)
		defer cancel()
	}
	call := objects.Call{request.Claim.ID, request.Claim.Fingerprint}
	if p := r.awaitFirstArrival(ctx, call); p != nil {
		return admit.Decision{Problem: p}
	}
	object, err := r.pool.Acquire(ctx, r.attempt.Object, call)
	switch {
	case errors.Is(err, objects.ErrBusy):
		return admit.Decision{Problem: wire.NewProblem(wire.Overloaded, err.Error())}
	case err != nil:
		return admit.Decision{Problem: admit.CallerGone()}
	}
	defer object.Release()
	r.ctx.Scope.Turn = turn
	defer turn.Over.Store(true)

	if !request.Policy.Transactional {
		if p := r.open(ctx, object); p != nil {
			return admit.Decision{Problem: p}
		}
		return r.server.admitter.Admit(conn, request, r.invoke)
	}
	// What an open object has read may be changed by another replica before the
	// transaction, and by a rollback after it.
	object.Close()
	defer object.Close()
	request.Claim.Object = digest
	return r.server.admitter.Admit(conn, request, func(ctx context.Context, tx *sql.Tx) admit.Ending {
		r.ctx.Scope.Tx = tx
		if p := r.open(ctx, object); p != nil {
			return r.fail(p, true)
		}
		return r.invoke(ctx, tx)
	})
}

// awaitFirstArrival treats the duplicate of the call that has the turn as a ledger
// would. In the queue it would give up on a first arrival that is merely slow.
func (r *run) awaitFirstArrival(ctx context.Context, call objects.Call) *wire.Problem {
	passed := r.pool.Serving(r.attempt.Object, call)
	switch {
	case passed == nil || !r.method.Policy.UsesLedger():
		return nil
	case !r.method.Policy.ReplayResult:
		return admit.Taken()
	case r.attempt.Stamp.IsZero():
		return admit.InProgress()
	}
	select {
	case <-passed:
		return nil
	case <-ctx.Done():
		return admit.InProgress()
	}
}

func (r *run) open(ctx context.Context, object *objects.Object[any]) *wire.Problem {
	return r.server.protect(ctx, r.attempt.CallInfo, wire.MethodError, func() (err error) {
		r.impl, err = object.Open(func() (any, error) {
			impl, err := r.target.Open(scope.With(ctx, r.ctx.Scope), r.attempt.Object)
			if impl == nil && err == nil {
				err = errors.New("the object's open function returned nil")
			}
			return impl, err
		})
		return err
	})
}

// closeObject closes an object that is an [io.Closer].
func (d *Dispatcher) closeObject(impl any) {
	closer, ok := impl.(io.Closer)
	if !ok {
		return
	}
	defer func() {
		if value := recover(); value != nil {
			d.server.logPanic(context.Background(), CallInfo{Service: d.service.Name, Method: "Close"}, value)
		}
	}()
	if err := closer.Close(); err != nil {
		d.server.errorLog().Error("dogen: closing an object failed", "service", d.service.Name, "error", err)
	}
}
