package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// Transact implements [ledger.Transactor]. The transaction has the database's
// default isolation level, and is rolled back as soon as ctx ends. If this
// process stops renewing it for c.Lease (a second at least), any replica ends it.
func (l *Ledger) Transact(ctx context.Context, c ledger.Claim, run func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
	return l.core.Transact(ctx, c, run, l.transact)
}

func (l *Ledger) transact(ctx context.Context, c ledger.Claim, run sqlstore.Method) (record ledger.Record, err error) {
	if l.slots != nil {
		select {
		case l.slots <- struct{}{}:
			defer func() { <-l.slots }()
		case <-ctx.Done():
			return record, ctx.Err()
		}
	}
	t := &transaction{ledger: l, claim: c}
	defer func() { t.end() }()
	err = persist(ctx, l.db, func() (err error) {
		t.end()
		t = &transaction{ledger: l, claim: c}
		record, err = t.begin(ctx)
		return err
	})
	if hasCode(err, lockTimeout) {
		err = fmt.Errorf("%w: another transaction holds the object, or a table is locked: %w", ledger.ErrFull, err)
	}
	if err != nil || record.State != ledger.Yours {
		return record, err
	}

	verdict := run(t.tx)
	err = sqlstore.Settle(ctx, t.tx, c, verdict)
	if hasCode(err, noTransaction, noSavepoint) {
		// The method sent COMMIT or ROLLBACK as text, and whatever it wrote after
		// that is committed, so the key must not be left free.
		t.end()
		err = errors.Join(err, l.seal(ctx, c))
	}
	if err != nil || !verdict.Record {
		return record, err
	}
	return record, t.tx.Commit()
}

// insertHeld makes a record that has no owner and no lease. Others see it so
// only if the method commits by itself, and then it stays taken.
const insertHeld = `
INSERT INTO dogen_records (id, fingerprint, chosen, date) VALUES ($1, $2, $3, greatest(` + now + `, $4)) ON CONFLICT DO NOTHING`

func queueHeld(b *pgx.Batch, c ledger.Claim) *pgx.QueuedQuery {
	return b.Queue(insertHeld, c.ID[:], c.Fingerprint[:], c.Chosen, c.Stamp.UnixMicro())
}

func (l *Ledger) seal(ctx context.Context, c ledger.Claim) error {
	ctx, cancel := l.core.Bound(context.WithoutCancel(ctx))
	defer cancel()
	return l.updateAlone(ctx, func(b *pgx.Batch) { queueHeld(b, c) })
}

// A transaction is one try at running a method.
type transaction struct {
	ledger *Ledger
	claim  ledger.Claim

	conn        *sql.Conn
	tx          *sql.Tx
	abort       func()
	stopRenewal context.CancelFunc
	renewal     sync.WaitGroup
}

// end rolls back unless the transaction is over. It may be called again.
func (t *transaction) end() {
	if t.tx != nil {
		// A rollback that gets no answer is ended by the context, and then pgx
		// closes the connection.
		_ = t.tx.Rollback()
	}
	if t.conn != nil {
		_ = t.conn.Close()
	}
	if t.abort != nil {
		t.abort()
	}
	if t.stopRenewal != nil {
		t.stopRenewal()
		t.renewal.Wait()
	}
}

func (t *transaction) send(ctx context.Context, fill func(*pgx.Batch)) error {
	var b pgx.Batch
	fill(&b)
	return withPgx(t.conn, func(c *pgx.Conn) error { return c.SendBatch(ctx, &b).Close() })
}

// begin does everything up to the method. Under an isolation level that keeps
// one snapshot, it fails with a serialization failure if the record, the horizon
// or the object has changed since that was taken, and can be tried again.
func (t *transaction) begin(ctx context.Context) (none ledger.Record, err error) {
	l, c := t.ledger, t.claim
	if t.conn, err = l.db.Conn(ctx); err != nil {
		return none, err
	}
	// database/sql closes the connection when the transaction's context ends, and
	// Conn.Raw panics if that happens under it. So the transaction is not tied to
	// ctx while the statements below are sent, which end with ctx by themselves.
	life, abort := context.WithCancel(context.WithoutCancel(ctx))
	untie := context.AfterFunc(ctx, abort)
	t.abort = func() {
		untie()
		abort()
	}
	if t.tx, err = t.conn.BeginTx(life, nil); err != nil {
		return none, brokenError{err}
	}
	if !untie() {
		return none, ctx.Err()
	}
	defer func() { untie = context.AfterFunc(ctx, abort) }()
	var (
		lease                   = max(cmp.Or(c.Lease, sqlstore.LongWait), sweepInterval)
		pid                     int32
		locked                  bool
		isolation, usersTimeout string
	)
	if err := t.send(ctx, func(b *pgx.Batch) {
		b.Queue("SELECT pg_backend_pid(), current_setting('transaction_isolation'), current_setting('lock_timeout')").
			QueryRow(scan(&pid, &isolation, &usersTimeout))
		b.Queue(guardOnly, l.guard(l.lockWait(), lease)...)
		b.Queue("SELECT pg_try_advisory_xact_lock($1)", l.lockOf(c.ID)).QueryRow(scan(&locked))
	}); err != nil {
		return none, err
	}
	if !locked {
		return t.duplicate(ctx)
	}
	var alive context.Context
	alive, t.stopRenewal = context.WithCancel(ctx)
	t.renewal.Go(func() { l.keepAlive(alive, pid, lease) })

	record, err := t.claimRecord(ctx, isolation != "read committed")
	if err != nil || record.State != ledger.Yours {
		return record, err
	}
	return record, t.send(ctx, func(b *pgx.Batch) {
		if c.Object != (ledger.Digest{}) {
			b.Queue("INSERT INTO dogen_objects VALUES ($1, clock_timestamp()) ON CONFLICT (id) DO UPDATE SET used = excluded.used", c.Object[:])
		}
		b.Queue("SELECT set_config('lock_timeout', $1, true)", usersTimeout)
		b.Queue(sqlstore.Savepoint)
	})
}

// duplicate answers a claim whose ID another transaction holds.
func (t *transaction) duplicate(ctx context.Context) (ledger.Record, error) {
	var seen sighting
	err := t.send(ctx, func(b *pgx.Batch) { t.ledger.look(b, t.claim, &seen) })
	if state := seen.record.State; state != ledger.Finished && state != ledger.Taken {
		seen.record.State = ledger.Running
	}
	return seen.record, err
}

func (t *transaction) claimRecord(ctx context.Context, oneSnapshot bool) (ledger.Record, error) {
	c := t.claim
	var created bool
	var horizon, at int64
	if err := t.send(ctx, func(b *pgx.Batch) {
		queueHeld(b, c).Exec(affected(&created))
		// After the insert, for the reason given at undoStale.
		const readHorizon = "SELECT horizon, " + now + " FROM dogen_horizons WHERE chosen = $1"
		if !oneSnapshot {
			b.Queue(readHorizon, c.Chosen).QueryRow(scan(&horizon, &at))
			return
		}
		// Locking the row proves that it is current. The lock is dropped at once,
		// or collection would wait for the method.
		b.Queue("SAVEPOINT dogen_horizon")
		b.Queue(readHorizon+" FOR SHARE", c.Chosen).QueryRow(scan(&horizon, &at))
		b.Queue("ROLLBACK TO SAVEPOINT dogen_horizon")
		b.Queue("RELEASE SAVEPOINT dogen_horizon")
	}); err != nil {
		return ledger.Record{}, err
	}
	if !created {
		return t.claimExisting(ctx, oneSnapshot)
	}
	if c.IsStale(time.UnixMicro(at), time.UnixMicro(horizon)) {
		return sqlstore.Stale(at), nil
	}
	return sqlstore.Created(c), nil
}

// holdRecord checks again, under the row's lock, that the record may be had.
const holdRecord = `
UPDATE dogen_records SET owner = NULL, lease = NULL, date = greatest(date, ` + now + `, $3)
WHERE id = $1 AND outcome IS NULL AND (owner = $2 OR $4 AND lease <= ` + now + `)`

func (t *transaction) claimExisting(ctx context.Context, oneSnapshot bool) (ledger.Record, error) {
	c := t.claim
	var seen sighting
	if err := t.send(ctx, func(b *pgx.Batch) { t.ledger.look(b, c, &seen) }); err != nil {
		return ledger.Record{}, err
	}
	settled := seen.record.State != 0
	if seen.record.State == ledger.Yours {
		if err := t.send(ctx, func(b *pgx.Batch) {
			b.Queue(holdRecord, c.ID[:], sqlstore.Owner(c), c.Stamp.UnixMicro(), seen.takeOver).Exec(affected(&settled))
		}); err != nil {
			return ledger.Record{}, err
		}
	}
	if !settled { // released, collected or renewed in between
		return t.claimRecord(ctx, oneSnapshot)
	}
	return seen.record, nil
}
