package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// claim leaves the common case, a new record, to a group. A duplicate reads the
// record by itself, and starts over if that has changed in between.
func (l *Ledger) claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	for {
		result, err := l.core.Write(ctx, sqlstore.Claim, c, nil)
		if err != nil || result.Record.State != 0 {
			return result.Record, err
		}
		var seen sighting
		if err := l.updateAlone(ctx, func(b *pgx.Batch) { l.look(b, c, &seen) }); err != nil {
			return ledger.Record{}, err
		}
		if !seen.takeOver && seen.record.State != 0 {
			return seen.record, nil
		}
		if seen.takeOver {
			var taken bool
			if err := l.updateAlone(ctx, func(b *pgx.Batch) {
				b.Queue(takeOverRecord, c.ID[:], c.Fingerprint[:], c.Stamp.UnixMicro(), sqlstore.Owner(c), c.Lease.Microseconds()).Exec(affected(&taken))
			}); err != nil || taken {
				return seen.record, err
			}
		}
	}
}

const takeOverRecord = `
UPDATE dogen_records SET owner = $4, lease = ` + now + ` + nullif($5::bigint, 0), date = greatest(date, ` + now + `, $3)
WHERE id = $1 AND fingerprint = $2 AND lease <= ` + now

// A sighting is what a claim is told by the record as it is committed. Its state
// is zero if nothing stands in the way.
type sighting struct {
	record   ledger.Record
	takeOver bool
}

func (l *Ledger) look(b *pgx.Batch, c ledger.Claim, seen *sighting) {
	var free bool
	b.Queue("SELECT pg_try_advisory_xact_lock_shared($1)", l.lockOf(c.ID)).QueryRow(scan(&free))
	b.Queue("SELECT "+sqlstore.RowColumns+", "+now+" FROM dogen_records WHERE id = $1", c.ID[:]).QueryRow(func(r pgx.Row) error {
		var row sqlstore.Row
		var at int64
		*seen = sighting{}
		if err := r.Scan(append(row.Targets(), &at)...); err == nil {
			seen.record, seen.takeOver = row.Answer(c, at)
		} else if !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		// A transaction that holds the ID may be running the method, unless the
		// record forbids that, and it is only another duplicate.
		if state := seen.record.State; !free && state != ledger.Finished && state != ledger.Taken {
			seen.record.State, seen.takeOver = ledger.Running, false
		}
		return nil
	})
}
