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

// endAbandoned ends the transactions whose replica is paused or cut off, which
// would otherwise keep their locks for as long as TCP keeps their connections.
//
// PostgreSQL's own idle_in_transaction_session_timeout cannot tell such a
// replica from a method that is slow, and nothing can be sent on the method's
// connection while the method may be reading from it. So each transaction shows
// the length of its lease in an advisory lock, and one that runs long is renewed
// in dogen_transactions, through another connection.
const endAbandoned = `
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND classid = $1::integer::oid AND objsubid = 2 AND mode = 'ShareLock'
	AND datname = current_database() AND pid <> pg_backend_pid()
	AND xact_start + objid::bigint * interval '1 millisecond' < statement_timestamp()
	AND pid NOT IN (SELECT pid FROM dogen_transactions WHERE lease > statement_timestamp())`

const renewTransaction = `
INSERT INTO dogen_transactions VALUES ($1, clock_timestamp() + $2::bigint * interval '1 microsecond')
ON CONFLICT (pid) DO UPDATE SET lease = excluded.lease`

const dropLeases = `
DELETE FROM dogen_transactions WHERE pid IN (
	SELECT pid FROM dogen_transactions WHERE lease < statement_timestamp() FOR UPDATE SKIP LOCKED)`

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

// keepAlive renews the lease of the transaction in a server process until ctx
// ends. A renewal that fails is made up for by the next.
func (l *Ledger) keepAlive(ctx context.Context, pid int32, lease time.Duration) {
	ticker := time.NewTicker(lease / 4)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			bounded, cancel := l.core.WithTimeout(ctx)
			_ = l.updateAlone(bounded, func(b *pgx.Batch) { b.Queue(renewTransaction, pid, lease.Microseconds()) })
			cancel()
		}
	}
}
