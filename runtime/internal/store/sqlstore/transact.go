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

// Transact does what is the same in each store's Transact around the part that
// is not: it answers this process's duplicates without a connection, and bounds
// the time before and after the method, but not the method's own.
func (k *Core) Transact(ctx context.Context, c ledger.Claim, run Method,
	transact func(context.Context, ledger.Claim, Method) (ledger.Record, error),
) (ledger.Record, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if k.life.Err() != nil {
		return ledger.Record{}, k.Explain(ctx, errClosed)
	}
	limit := time.AfterFunc(k.Wait, func() { cancel(fmt.Errorf("%w: %w", ledger.ErrFull, k.stuck)) })
	defer func() { limit.Stop() }()

	h, answer, err := k.holds.take(ctx, c.ID)
	if h == nil {
		return answer, k.Explain(ctx, err)
	}
	defer k.holds.drop(c.ID, h)

	record, err := transact(ctx, c, func(tx *sql.Tx) ledger.Verdict {
		if !limit.Stop() || ctx.Err() != nil {
			<-ctx.Done()
			return ledger.Verdict{}
		}
		close(h.running)
		defer func() {
			limit = time.AfterFunc(LongWait, func() { cancel(fmt.Errorf("the transaction did not end within %v", LongWait)) })
		}()
		return run(tx)
	})
	if err == nil && record.State == ledger.Yours && !h.isRunning() {
		err = ctx.Err()
	}
	if err == nil {
		h.answer = record
		return record, nil
	}
	if h.isRunning() && ctx.Err() == nil {
		// Never ErrFull, which would tell the caller that nothing ran.
		return ledger.Record{}, fmt.Errorf("%s: %w", k.Name, err)
	}
	return ledger.Record{}, k.Explain(ctx, err)
}

// InTransaction reports whether this process runs id's method in a transaction.
func (k *Core) InTransaction(id ledger.Digest) bool {
	h, ok := k.holds.byID.Load(id)
	return ok && h.(*hold).isRunning()
}

// holds has an entry for each record that a Transact of this process is after.
type holds struct{ byID sync.Map }

type hold struct {
	running chan struct{} // closed when the method starts
	over    chan struct{}
	answer  ledger.Record // may be read once over is closed
}

func (h *hold) isRunning() bool {
	select {
	case <-h.running:
		return true
	default:
		return false
	}
}

// take returns a hold, or else the answer that another holder makes certain. It
// waits for one that has not started the method, which may be only a replay.
func (hs *holds) take(ctx context.Context, id ledger.Digest) (*hold, ledger.Record, error) {
	mine := &hold{running: make(chan struct{}), over: make(chan struct{})}
	for {
		holder, held := hs.byID.LoadOrStore(id, mine)
		if !held {
			return mine, ledger.Record{}, nil
		}
		other := holder.(*hold)
		select {
		case <-other.running:
			return nil, ledger.Record{State: ledger.Running}, nil
		case <-other.over:
			if other.answer.State == ledger.Finished {
				return nil, other.answer, nil
			}
		case <-ctx.Done():
			return nil, ledger.Record{}, ctx.Err()
		}
	}
}

func (hs *holds) drop(id ledger.Digest, h *hold) {
	hs.byID.Delete(id)
	close(h.over)
}

// Savepoint separates the claim from the method's writes. That it still exists
// afterwards proves that the transaction is still the same one.
const Savepoint = "SAVEPOINT dogen_method"

// The row exists, but an upsert finds it without a query plan, and without the
// predicate lock that would set SERIALIZABLE transactions against each other.
const recordOutcome = `
INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, outcome) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (id) DO UPDATE SET owner = excluded.owner, outcome = excluded.outcome`

// Settle carries out a verdict, all but the final commit or rollback.
func Settle(ctx context.Context, tx *sql.Tx, c ledger.Claim, v ledger.Verdict) error {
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
