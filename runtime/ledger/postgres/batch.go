package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/dogen/dogen/internal/shared/failover"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
)

// now is the store's clock.
const now = "(date_part('epoch', statement_timestamp()) * 1000000)::bigint"

// durable makes the commit wait for the disk, and for the disk of any synchronous
// standby. It keeps the one stronger setting.
const durable = `CASE WHEN current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN set_config('synchronous_commit', 'on', true) END`

// setupCalls returns the function calls that start each of the ledger's
// transactions. Their parameters start at $n and come from [Ledger.setupArgs]. The
// advisory lock tells [Ledger.sweep] how long the transaction's lease is.
func setupCalls(n int) string {
	return fmt.Sprintf("%s, set_config('lock_timeout', $%d, true), pg_advisory_xact_lock_shared($%d, $%d)::text", durable, n, n+1, n+2)
}

var (
	setupQuery = "SELECT " + setupCalls(1)

	// setupAndPlanQuery also stops PostgreSQL from planning for a table that is small
	// now, and from planning anew for each size of group.
	setupAndPlanQuery = setupQuery + `, set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
		set_config('plan_cache_mode', 'force_generic_plan', true)`
)

func (l *Ledger) setupArgs(lockWait, lease time.Duration) []any {
	millis := func(d time.Duration) int64 { return min(max(d.Milliseconds(), 1), math.MaxInt32) }
	return []any{strconv.FormatInt(millis(lockWait), 10), l.lockSpace, millis(lease)}
}

// lockWait is a little less than the operation's timeout, so that the error names
// a lock as the cause and the connection stays usable.
func (l *Ledger) lockWait() time.Duration { return l.core.Timeout * 4 / 5 }

// update commits the statements that fill queues, in one round trip, on the term's
// server. Whatever the database's default, each of them sees all that was committed
// before it.
func (l *Ledger) update(ctx context.Context, term *failover.Term, fill func(*pgx.Batch)) error {
	return l.withLedgerConn(ctx, func(c *pgx.Conn) error {
		var b pgx.Batch
		var position uint64
		b.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
		fill(&b)
		queueCheck(&b, term, &position)
		queueCommit(&b, c)
		err := c.SendBatch(ctx, &b).Close()
		if err == nil {
			term.Committed(position)
		}
		if err != nil && !c.IsClosed() && c.PgConn().TxStatus() != 'I' {
			if _, failure := c.Exec(ctx, "ROLLBACK"); failure != nil {
				_ = c.Close(ctx) // which rolls back too
			}
		}
		return err
	})
}

func (l *Ledger) withLedgerConn(ctx context.Context, f func(*pgx.Conn) error) error {
	conn, err := connect(ctx, l.ledgerDB)
	if err != nil {
		return err
	}
	defer conn.Close()
	return withPgx(ctx, conn, f)
}

// connect takes a connection from db. A pool finds out that one of pgx's is closed only
// when it hands that to the next in line, and gives up on the third. After a failover,
// a crowd can meet more of them than that.
func connect(ctx context.Context, db *sql.DB) (*sql.Conn, error) {
	for {
		if conn, err := db.Conn(ctx); !errors.Is(err, driver.ErrBadConn) {
			return conn, err
		}
	}
}

// A brokenConnError is the failure of a connection that the pool believed to be
// healthy.
type brokenConnError struct{ error }

func (e brokenConnError) Unwrap() error { return e.error }

// withPgx calls f with conn's pgx connection. It closes one that leads to the wrong
// server, which the pool would otherwise keep.
func withPgx(ctx context.Context, conn *sql.Conn, f func(*pgx.Conn) error) error {
	return sqlstore.Raw(conn, func(c *stdlib.Conn) error {
		err := f(c.Conn())
		if hasCode(err, readOnlyTransaction) || errors.Is(err, errReadOnly) || errors.Is(err, failover.ErrMoved) {
			_ = c.Conn().Close(ctx) // it is closed even if that fails
		}
		if err != nil && c.Conn().IsClosed() {
			return brokenConnError{err}
		}
		return err
	})
}

// retryTransient repeats f, which must be harmless to repeat, while it fails only
// because of another transaction, a broken connection or a cancelled wait for the
// standby. After a restart of the server, every idle connection in db is broken.
func retryTransient(ctx context.Context, db *sql.DB, f func() error) error {
	spare := db.Stats().OpenConnections
	for {
		err := f()
		_, broken := errors.AsType[brokenConnError](err)
		switch {
		case ctx.Err() != nil, errors.Is(err, failover.ErrMoved):
			return err
		case broken && spare > 0:
			spare--
		case !hasCode(err, serializationFailure, deadlock) && !errors.Is(err, errUnconfirmed):
			return err
		}
	}
}

// updateAlone is updateOn for whichever server is the primary. An answer that comes
// from rows which it only reads needs [failover.Guard.Read] instead.
func (l *Ledger) updateAlone(ctx context.Context, fill func(*pgx.Batch)) error {
	return l.guard.Run(ctx, func(term *failover.Term) error { return l.updateOn(ctx, term, fill) })
}

// updateOn is update for a caller that no other write is queued behind. It may
// wait for locks, and it retries transient failures.
func (l *Ledger) updateOn(ctx context.Context, term *failover.Term, fill func(*pgx.Batch)) error {
	return retryTransient(ctx, l.ledgerDB, func() error {
		return l.update(ctx, term, func(b *pgx.Batch) {
			b.Queue(setupAndPlanQuery, l.setupArgs(l.lockWait(), sqlstore.LongTimeout)...)
			fill(b)
		})
	})
}

func scan(targets ...any) func(pgx.Row) error {
	return func(r pgx.Row) error { return r.Scan(targets...) }
}

func affected(some *bool) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		*some = tag.RowsAffected() > 0
		return nil
	}
}
