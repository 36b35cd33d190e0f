package admit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/ledger"
)

// transact claims c, runs the method and records its outcome in one transaction.
func (a *Admitter) transact(ctx context.Context, c ledger.Claim, run Invoke, d *Decision) (ledger.Record, error) {
	var verdict ledger.Verdict
	var running time.Duration
	var ran bool // if the closure set d.Ran, every call's d would be on the heap
	began := time.Now()
	record, err := a.ledger.(ledger.Transactor).Transact(ctx, c, func(tx *sql.Tx) ledger.Verdict {
		ran = true
		entered := time.Now()
		result := run(ctx, tx)
		if !result.Free {
			verdict = ledger.Verdict{Record: true, KeepWrites: !result.UndoWrites, Outcome: a.stored(result.Outcome)}
		}
		verdict.Err, running = result.Err, time.Since(entered)
		return verdict
	})
	d.Ran, d.Ledger = ran, d.Ledger+time.Since(began)-running
	d.Committed = err == nil && verdict.KeepWrites
	if err != nil && ran {
		d.Problem = a.uncommitted(ctx, err)
	}
	return record, err
}

// uncommitted is the answer when the method ran and its transaction failed. A
// conflict is answered as do.TryAgain is, and any other certain rollback as an
// undeclared error is, so stubs of every release know what to do with them.
func (a *Admitter) uncommitted(ctx context.Context, err error) (p *wire.Problem) {
	switch {
	case errors.Is(err, ledger.ErrConflict):
		p = wire.NewProblem(wire.Unavailable, a.rollbackText(ledger.ErrConflict, err))
	case errors.Is(err, ledger.ErrRolledBack):
		a.config.Logger().ErrorContext(ctx, "dogen: a method's transaction could not commit", "error", err)
		p = wire.AfterRun(wire.MethodError, a.rollbackText(ledger.ErrRolledBack, err))
	default:
		if !CutOff(ctx) { // a transaction ends with its caller's deadline, however healthy the ledger
			a.logFailure(ctx, err)
		}
		return unrecorded()
	}
	p.Released = true
	return p
}

// rollbackText leaves the database's words out if the server hides errors.
func (a *Admitter) rollbackText(kind, err error) string {
	if a.config.HideErrors {
		return kind.Error()
	}
	return fmt.Sprintf("%.1000s", err)
}
