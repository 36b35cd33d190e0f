package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// This file tells a slow transaction from an abandoned one, whose replica is paused
// or cut off, and which would keep its locks for as long as TCP keeps its connection.
//
// A transaction shows the length of its lease in an advisory lock, and any replica
// ends it once it has given no sign of life for that long. It gives two, four times
// in each lease:
//
//   - A ping on its own connection. That needs no other connection, so it gets
//     through when the pool or PgBouncer has none to spare.
//   - A row in dogen_transactions, written through another connection. That covers a
//     method which keeps its own busy, and is the only sign that older releases read.
//
// PostgreSQL's idle_in_transaction_session_timeout would not do, since it takes a
// method that reads its rows slowly for an idle one.

// endAbandoned allows a statement that is still running four leases, since no ping
// can pass it.
const endAbandoned = `
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND classid = $1::integer::oid AND objsubid = 2 AND mode = 'ShareLock'
	AND datname = current_database() AND pid <> pg_backend_pid()
	AND state_change + objid::bigint * CASE state WHEN 'active' THEN 4 ELSE 1 END * interval '1 millisecond' < statement_timestamp()
	AND pid NOT IN (SELECT pid FROM dogen_transactions WHERE lease > statement_timestamp())`

const renewTransaction = `
INSERT INTO dogen_transactions VALUES ($1, clock_timestamp() + $2::bigint * interval '1 microsecond')
ON CONFLICT (pid) DO UPDATE SET lease = excluded.lease`

// heardNothing asks whether a server process is gone, or has been idle for a time.
const heardNothing = `
SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1
	AND (state LIKE 'idle%' AND state_change + $2::bigint * interval '1 microsecond' < statement_timestamp()) IS NOT TRUE)`

const dropLeases = `
DELETE FROM dogen_transactions WHERE pid IN (
	SELECT pid FROM dogen_transactions WHERE lease < statement_timestamp() FOR UPDATE SKIP LOCKED)`

var errSilent = errors.New("the transaction's connection went silent for the length of its lease")

// A txLease is the lease of the transaction on a line, in the server process pid.
type txLease struct {
	ledger *Ledger
	line   *line
	pid    int32
	length time.Duration
}

// keep gives signs of life until stop is called or ctx ends. If the line goes dark
// it cuts it, and stop returns errSilent. A transaction that is over within a quarter
// of its lease costs a timer and no goroutine.
func (s txLease) keep(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancelCause(ctx)
	every := func(sign func()) {
		ticker := time.NewTicker(s.length / 4)
		defer ticker.Stop()
		for ctx.Err() == nil {
			sign()
			select {
			case <-ctx.Done():
			case <-s.line.conn.PgConn().CleanupDone(): // pgx has given the connection up
				return
			case <-ticker.C:
			}
		}
	}
	var signs sync.WaitGroup
	signs.Add(1)
	start := time.AfterFunc(s.length/4, func() {
		defer signs.Done()
		signs.Go(func() { every(s.line.ping) })
		every(func() {
			if dark := s.renew(ctx); dark {
				cancel(errSilent)
				s.line.cut()
			}
		})
	})
	return func() error {
		if cancel(nil); !start.Stop() {
			signs.Wait()
		}
		if cause := context.Cause(ctx); errors.Is(cause, errSilent) {
			return cause
		}
		return nil
	}
}

// renew renews the lease, unless the line is dark: each end has waited a whole lease
// for the other. Then it ends the lease. A renewal that fails is made up for by the next.
func (s txLease) renew(ctx context.Context) (dark bool) {
	ctx, cancel := s.ledger.core.WithTimeout(ctx)
	defer cancel()
	length := s.length.Microseconds()
	if s.line.waited() >= s.length {
		_ = s.ledger.updateAlone(ctx, func(b *pgx.Batch) { b.Queue(heardNothing, s.pid, length).QueryRow(scan(&dark)) })
	}
	if dark {
		length = 0
	}
	_ = s.ledger.updateAlone(ctx, func(b *pgx.Batch) { b.Queue(renewTransaction, s.pid, length) })
	return dark
}
