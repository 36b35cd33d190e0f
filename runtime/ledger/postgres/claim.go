package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/dogen/dogen/internal/shared/failover"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// claim first tries to insert a new record, as part of a group commit. If a record
// exists, it reads that in a transaction of its own, and starts over if the record
// has changed in between.
func (l *Ledger) claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	for {
		result, err := l.core.Write(ctx, sqlstore.Claim, c, nil)
		if err != nil || result.Record.State != 0 {
			return result.Record, err
		}
		var found lookup
		if err := l.guard.Read(ctx, func(term *failover.Term) (bool, error) {
			err := l.updateOn(ctx, term, func(b *pgx.Batch) { l.queueLookup(b, c, &found) })
			return found.isFinal(), err
		}); err != nil {
			return ledger.Record{}, err
		}
		if found.isFinal() {
			return found.record, nil
		}
		if found.takeOver {
			var taken bool
			if err := l.updateAlone(ctx, func(b *pgx.Batch) {
				b.Queue(takeOverRecord, c.ID[:], c.Fingerprint[:], c.Stamp.UnixMicro(), sqlstore.Owner(c), c.Lease.Microseconds()).Exec(affected(&taken))
			}); err != nil || taken {
				return found.record, err
			}
		}
	}
}

const takeOverRecord = `
UPDATE dogen_records SET owner = $4, lease = ` + now + ` + nullif($5::bigint, 0), date = greatest(date, ` + now + `, $3)
WHERE id = $1 AND fingerprint = $2 AND lease <= ` + now

// A lookup is the answer that the committed record gives to a claim. Its state is
// zero if there is no record and no transaction has locked the ID.
type lookup struct {
	record   ledger.Record
	takeOver bool
}

// isFinal reports whether the answer stands with no write to the record.
func (found *lookup) isFinal() bool { return !found.takeOver && found.record.State != 0 }

// markLocked corrects the answer when another transaction has the lock on the ID.
// That transaction may be running the method, unless the record is finished or
// taken. In those cases it is only another duplicate.
func (found *lookup) markLocked() {
	if state := found.record.State; state != ledger.Finished && state != ledger.Taken {
		found.record.State, found.takeOver = ledger.Running, false
	}
}

// queueLookup adds the statements that read c's record into found.
func (l *Ledger) queueLookup(b *pgx.Batch, c ledger.Claim, found *lookup) {
	var free bool
	b.Queue("SELECT pg_try_advisory_xact_lock_shared($1)", l.lockOf(c.ID)).QueryRow(scan(&free))
	b.Queue("SELECT "+sqlstore.RowColumns+", "+now+" FROM dogen_records WHERE id = $1", c.ID[:]).QueryRow(func(r pgx.Row) error {
		var row sqlstore.Row
		var at int64
		*found = lookup{}
		if err := r.Scan(append(row.Targets(), &at)...); err == nil {
			found.record, found.takeOver = row.Answer(c, at)
		} else if !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		if !free {
			found.markLocked()
		}
		return nil
	})
}
