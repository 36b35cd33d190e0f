package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// A Method is the part of a transaction that the user wrote.
type Method = func(*sql.Tx) ledger.Verdict

// Transact wraps a store's own transact function with the steps that both stores
// share. It answers a duplicate of a call that this process is running without
// using a connection. It also limits the time spent before and after the method,
// but not the time in the method.
//
// If the method fails with a conflict, the store gets a verdict to roll back. That
// conflict, or one that the store returns, becomes [ledger.ErrConflict].
func (k *Core) Transact(ctx context.Context, c ledger.Claim, run Method,
	transact func(context.Context, ledger.Claim, Method) (ledger.Record, error),
) (ledger.Record, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if k.ctx.Err() != nil {
		return ledger.Record{}, k.WrapError(ctx, errClosed)
	}
	limit := time.AfterFunc(k.Timeout, func() { cancel(fmt.Errorf("%w: %w", ledger.ErrFull, k.errTimeout)) })
	defer func() { limit.Stop() }()

	h, answer, err := k.transactions.acquire(ctx, c.ID)
	if h == nil {
		return answer, k.WrapError(ctx, err)
	}
	defer k.transactions.release(c.ID, h)

	var conflict error
	record, err := transact(ctx, c, func(tx *sql.Tx) ledger.Verdict {
		if !limit.Stop() || ctx.Err() != nil {
			<-ctx.Done()
			return ledger.Verdict{}
		}
		close(h.running)
		defer func() {
			limit = time.AfterFunc(LongTimeout, func() { cancel(fmt.Errorf("the transaction did not end within %v", LongTimeout)) })
		}()
		verdict := run(tx)
		if k.isConflict(verdict.Err) { // even inside a declared error, which must not be recorded
			conflict, verdict = verdict.Err, ledger.Verdict{Err: verdict.Err}
		}
		return verdict
	})
	if err == nil && record.State == ledger.Yours && !h.isRunning() {
		err = ctx.Err()
	}
	if err == nil {
		err = conflict
	}
	if err == nil {
		h.answer = record
		return record, nil
	}
	if h.isRunning() && k.isConflict(err) {
		err = conflictError{err}
	}
	if h.isRunning() && (ctx.Err() == nil || errors.Is(err, ledger.ErrRolledBack)) {
		// Never ErrFull, which would tell the caller that nothing ran.
		return ledger.Record{}, fmt.Errorf("%s: %w", k.Name, err)
	}
	return ledger.Record{}, k.WrapError(ctx, err)
}

// InTransaction reports whether this process runs id's method in a transaction.
func (k *Core) InTransaction(id ledger.Digest) bool {
	h, ok := k.transactions.byID.Load(id)
	return ok && h.(*txEntry).isRunning()
}

// A txTable has an entry for each record that a Transact in this process is
// claiming or running.
type txTable struct{ byID sync.Map }

type txEntry struct {
	running chan struct{} // closed when the method starts
	done    chan struct{}
	answer  ledger.Record // may be read once done is closed
}

func (h *txEntry) isRunning() bool {
	select {
	case <-h.running:
		return true
	default:
		return false
	}
}

// acquire adds an entry for id and returns it. If another transaction has the
// entry, acquire waits until that one starts its method or ends, since it may be
// only a replay. It then returns no entry and the answer, if the answer is Running
// or Finished, and otherwise tries again.
func (t *txTable) acquire(ctx context.Context, id ledger.Digest) (*txEntry, ledger.Record, error) {
	mine := &txEntry{running: make(chan struct{}), done: make(chan struct{})}
	for {
		holder, held := t.byID.LoadOrStore(id, mine)
		if !held {
			return mine, ledger.Record{}, nil
		}
		other := holder.(*txEntry)
		select {
		case <-other.running:
			return nil, ledger.Record{State: ledger.Running}, nil
		case <-other.done:
			if other.answer.State == ledger.Finished {
				return nil, other.answer, nil
			}
		case <-ctx.Done():
			return nil, ledger.Record{}, ctx.Err()
		}
	}
}

func (t *txTable) release(id ledger.Digest, h *txEntry) {
	t.byID.Delete(id)
	close(h.done)
}

// Savepoint separates the claim from the method's writes. That it still exists
// afterwards proves that the transaction is still the same one.
const Savepoint = "SAVEPOINT dogen_method"

// recordOutcome is an upsert although the row exists. An upsert finds the row
// without a query plan, and without the predicate lock that would make
// SERIALIZABLE transactions conflict.
const recordOutcome = `
INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, outcome) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (id) DO UPDATE SET owner = excluded.owner, outcome = excluded.outcome`

// ApplyVerdict carries out a verdict, all but the final commit or rollback.
func ApplyVerdict(ctx context.Context, tx *sql.Tx, c ledger.Claim, v ledger.Verdict) error {
	end := "ROLLBACK TO "
	if v.Record && v.KeepWrites {
		end = "RELEASE "
	}
	switch _, err := tx.ExecContext(ctx, end+Savepoint); {
	case errors.Is(err, sql.ErrTxDone):
		return errors.New("the method called Commit or Rollback, which only the dispatcher may")
	case err != nil:
		return fmt.Errorf("the transaction failed or ended inside the method: %w", err)
	case !v.Record:
		return nil
	}
	_, err := tx.ExecContext(ctx, recordOutcome,
		c.ID[:], c.Fingerprint[:], Owner(c), c.Chosen, c.Date(time.Now()).UnixMicro(), append([]byte{}, v.Outcome...))
	return err
}
