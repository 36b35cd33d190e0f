package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dogen/dogen/internal/shared/failover"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// Transact implements [ledger.Transactor]. The transaction has c's isolation level,
// or else the database's default, and is rolled back as soon as ctx ends. If it gives
// no sign of life for c.Lease (a second at least), any replica ends it.
func (l *Ledger) Transact(ctx context.Context, c ledger.Claim, run func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
	return l.core.Transact(ctx, c, run, func(ctx context.Context, c ledger.Claim, run sqlstore.Method) (ledger.Record, error) {
		for {
			if record, err := l.transact(ctx, c, run); !errors.Is(err, errPoolFull) {
				return record, err
			}
		}
	})
}

func (l *Ledger) transact(ctx context.Context, c ledger.Claim, run sqlstore.Method) (record ledger.Record, err error) {
	if err := l.room.Enter(ctx, c.Depth); err != nil {
		return record, err
	}
	defer l.room.Leave()
	t := &transaction{ledger: l, claim: c}
	defer func() { t.end() }()
	err = l.guard.Read(ctx, func(term *failover.Term) (bool, error) {
		err := retryTransient(ctx, l.db, func() (err error) {
			t.end()
			t = &transaction{ledger: l, claim: c, term: term}
			record, err = t.begin(ctx)
			return err
		})
		if err != nil || record.State == ledger.Yours {
			return false, err
		}
		t.end()
		return record.State != ledger.Stale, nil
	})
	if hasCode(err, lockTimeout) {
		err = fmt.Errorf("%w: another transaction holds the object, or a table is locked: %w", ledger.ErrFull, err)
	}
	if err != nil || record.State != ledger.Yours {
		return record, err
	}
	return record, t.conclude(ctx, t.line.run(ctx, run))
}

// conclude ends the transaction as the method's verdict says.
func (t *transaction) conclude(ctx context.Context, verdict ledger.Verdict) error {
	// Open rows keep the server from answering, so only the connection can tell what the method did.
	var busy, ended bool
	_ = withPgx(ctx, t.conn, func(c *pgx.Conn) error { // if this fails, so does the verdict
		busy, ended = c.PgConn().IsBusy(), c.PgConn().TxStatus() == 'I'
		return nil
	})
	err := sqlstore.ApplyVerdict(ctx, t.tx, t.claim, verdict)
	if err != nil && busy {
		err = fmt.Errorf("the method returned without closing its rows or batch results: %w", err)
	}
	switch {
	case hasCode(err, noTransaction, noSavepoint), err != nil && busy && ended:
		// The method sent COMMIT or ROLLBACK as text, and whatever it wrote after
		// that is committed, so the key must not be left free.
		t.end()
		return errors.Join(err, afterCommitError(t.ledger.markTaken(ctx, t.claim)))
	case err != nil:
		t.end()
		return cmp.Or(t.silence, markRefusal(err))
	case verdict.Record:
		return t.commit(ctx)
	}
	return nil
}

// commit returns once the transaction is durable.
func (t *transaction) commit(ctx context.Context) error {
	watch := watchCommit(t.line.conn)
	if err := t.tx.Commit(); err != nil {
		return markRefusal(err)
	}
	if !watch.warned {
		t.term.Committed(t.position)
		return nil
	}
	// The warning may also be from a trigger of the user's, so it is no failure.
	t.end()
	return afterCommitError(database{t.ledger}.Confirm(ctx, t.term))
}

// insertUnowned makes a record that has no owner and no lease. Other transactions
// see it in that state only if the method commits by itself, and then the key
// stays taken.
const insertUnowned = `
INSERT INTO dogen_records (id, fingerprint, chosen, date) VALUES ($1, $2, $3, greatest(` + now + `, $4)) ON CONFLICT DO NOTHING`

func queueUnowned(b *pgx.Batch, c ledger.Claim) *pgx.QueuedQuery {
	return b.Queue(insertUnowned, c.ID[:], c.Fingerprint[:], c.Chosen, c.Stamp.UnixMicro())
}

// markTaken makes sure that c's key has a record, so that no retry runs the method
// again.
func (l *Ledger) markTaken(ctx context.Context, c ledger.Claim) error {
	ctx, cancel := l.core.WithTimeout(context.WithoutCancel(ctx))
	defer cancel()
	return l.updateAlone(ctx, func(b *pgx.Batch) { queueUnowned(b, c) })
}

// A transaction is one try at running a method.
type transaction struct {
	ledger *Ledger
	claim  ledger.Claim
	term   *failover.Term

	position  uint64
	conn      *sql.Conn
	line      *line
	tx        *sql.Tx
	detach    func() bool // stops the end of the context from cutting the line
	stopLease func() error
	silence   error // set by end if the line went dark
}

// end rolls back unless the transaction is over. It may be called again.
func (t *transaction) end() {
	if t.conn == nil {
		return
	}
	if t.tx != nil {
		_ = t.tx.Rollback() // if it gets no answer, the end of the context cuts the line
		t.ledger.capacity.begun.Add(-1)
	}
	if t.stopLease != nil {
		t.silence = t.stopLease()
	}
	if t.line != nil {
		t.detach()
		t.line.release()
	}
	_ = t.conn.Close()
	t.conn = nil
}

// open takes a connection and begins. database/sql is not given ctx, because at its
// end it would roll back from another goroutine, while the method may be using pgx.
func (t *transaction) open(ctx context.Context) (err error) {
	if t.conn, err = connect(ctx, t.ledger.db); err != nil {
		return err
	}
	if err := withPgx(ctx, t.conn, func(c *pgx.Conn) error {
		t.line = newLine(c)
		t.detach = context.AfterFunc(ctx, t.line.cut)
		return nil
	}); err != nil {
		return err
	}
	if t.tx, err = t.conn.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{Isolation: t.claim.Isolation}); err != nil {
		return brokenConnError{err}
	}
	t.line.tx = t.tx
	t.ledger.capacity.begun.Add(1)
	return nil
}

func (t *transaction) send(ctx context.Context, fill func(*pgx.Batch)) error {
	var b pgx.Batch
	fill(&b)
	return withPgx(ctx, t.conn, func(c *pgx.Conn) error { return c.SendBatch(ctx, &b).Close() })
}

// begin does everything up to the method. Under an isolation level that keeps
// one snapshot, it fails with a serialization failure if the record, the horizon
// or the object has changed since that was taken, and can be tried again.
func (t *transaction) begin(ctx context.Context) (none ledger.Record, err error) {
	l, c := t.ledger, t.claim
	if err := t.open(ctx); err != nil {
		return none, err
	}
	var (
		lease                                  = max(cmp.Or(c.Lease, sqlstore.LongTimeout), sweepInterval)
		pid                                    int32
		locked                                 bool
		isolation, usersTimeout, usersMessages string
	)
	if err := t.send(ctx, func(b *pgx.Batch) {
		b.Queue("SELECT pg_backend_pid(), current_setting('transaction_isolation'), current_setting('lock_timeout'), current_setting('client_min_messages')").
			QueryRow(scan(&pid, &isolation, &usersTimeout, &usersMessages))
		b.Queue(setupQuery, l.setupArgs(l.lockWait(), lease)...)
		b.Queue("SELECT pg_try_advisory_xact_lock($1)", l.lockOf(c.ID)).QueryRow(scan(&locked))
	}); err != nil {
		return none, err
	}
	if !locked {
		return t.duplicate(ctx)
	}
	t.stopLease = txLease{ledger: l, line: t.line, pid: pid, length: lease}.keep(ctx)

	record, err := t.claimRecord(ctx, isolation != "read committed")
	if err != nil || record.State != ledger.Yours {
		return record, err
	}
	if err := t.leaveRoom(ctx, pid); err != nil {
		return none, err
	}
	return record, t.send(ctx, func(b *pgx.Batch) {
		if c.Object != (ledger.Digest{}) {
			b.Queue("INSERT INTO dogen_objects VALUES ($1, clock_timestamp()) ON CONFLICT (id) DO UPDATE SET used = excluded.used", c.Object[:])
		}
		b.Queue("SELECT set_config('lock_timeout', $1, true), set_config('client_min_messages', replace($2, 'error', 'warning'), true)", usersTimeout, usersMessages)
		b.Queue(sqlstore.Savepoint)
	})
}

// duplicate answers a claim whose ID another transaction holds.
func (t *transaction) duplicate(ctx context.Context) (ledger.Record, error) {
	var found lookup
	err := t.send(ctx, func(b *pgx.Batch) {
		t.ledger.queueLookup(b, t.claim, &found)
		queueCheck(b, t.term, &t.position)
	})
	found.markLocked()
	return found.record, err
}

func (t *transaction) claimRecord(ctx context.Context, oneSnapshot bool) (ledger.Record, error) {
	c := t.claim
	var created bool
	var horizon, at int64
	if err := t.send(ctx, func(b *pgx.Batch) {
		queueUnowned(b, c).Exec(affected(&created))
		queueCheck(b, t.term, &t.position)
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

// lockRecord checks again, under the row's lock, that this claim may have the
// record.
const lockRecord = `
UPDATE dogen_records SET owner = NULL, lease = NULL, date = greatest(date, ` + now + `, $3)
WHERE id = $1 AND outcome IS NULL AND (owner = $2 OR $4 AND lease <= ` + now + `)`

func (t *transaction) claimExisting(ctx context.Context, oneSnapshot bool) (ledger.Record, error) {
	c := t.claim
	var found lookup
	if err := t.send(ctx, func(b *pgx.Batch) { t.ledger.queueLookup(b, c, &found) }); err != nil {
		return ledger.Record{}, err
	}
	decided := found.record.State != 0
	if found.record.State == ledger.Yours {
		if err := t.send(ctx, func(b *pgx.Batch) {
			b.Queue(lockRecord, c.ID[:], sqlstore.Owner(c), c.Stamp.UnixMicro(), found.takeOver).Exec(affected(&decided))
		}); err != nil {
			return ledger.Record{}, err
		}
	}
	if !decided { // released, collected or renewed in between
		return t.claimRecord(ctx, oneSnapshot)
	}
	return found.record, nil
}
