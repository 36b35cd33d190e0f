package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
)

// collectRecords deletes expired records. It skips locked ones, so the collectors
// of several replicas share the work, and contend only for the horizon's row.
const collectRecords = `
WITH dropped AS (
	DELETE FROM dogen_records WHERE id = ANY (ARRAY(
		SELECT id FROM dogen_records
		WHERE chosen = $1 AND date < ` + now + ` - $2 AND (lease IS NULL OR lease <= ` + now + `)
		ORDER BY date LIMIT $3 FOR UPDATE SKIP LOCKED
	)) RETURNING date
), raised AS (
	UPDATE dogen_horizons SET horizon = (SELECT max(date) FROM dropped)
	WHERE chosen = $1 AND horizon < (SELECT max(date) FROM dropped)
)
SELECT count(*) = $3 FROM dropped`

func (l *Ledger) collect(ctx context.Context, chosen bool, kept time.Duration) (more bool, err error) {
	err = l.updateAlone(ctx, func(b *pgx.Batch) {
		b.Queue(collectRecords, chosen, kept.Microseconds(), sqlstore.CollectLimit).QueryRow(scan(&more))
	})
	return more, err
}

// dropObjects keeps a row for much longer than a transaction waits for it, since
// its last change is what tells a waiter that its snapshot is out of date.
const dropObjects = `
WITH dropped AS (
	DELETE FROM dogen_objects WHERE id = ANY (ARRAY(
		SELECT id FROM dogen_objects WHERE used < statement_timestamp() - interval '5 minutes'
		ORDER BY used LIMIT $1 FOR UPDATE SKIP LOCKED
	)) RETURNING id
)
SELECT count(*) = $1 FROM dropped`

const sweepInterval = time.Second

// sweep clears up after transactions.
func (l *Ledger) sweep(ctx context.Context) (more bool, err error) {
	err = l.updateAlone(ctx, func(b *pgx.Batch) {
		b.Queue(endAbandoned, l.lockSpace)
		b.Queue(dropLeases)
		b.Queue(dropObjects, sqlstore.CollectLimit).QueryRow(scan(&more))
	})
	return more, err
}
