package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// Transact implements [ledger.Transactor]. The transaction is rolled back as soon
// as ctx ends. If this process stops renewing it for about c.Lease, any replica
// ends it.
//
// A deadlock, or a statement such as CREATE TABLE, ends a transaction under its method.
// So autocommit is off while the method runs, and its later statements do not commit
// one by one. XA would refuse such statements outright, but after a crash MariaDB can
// leave an XA transaction in doubt whose commit it had acknowledged.
func (l *Ledger) Transact(ctx context.Context, c ledger.Claim, run func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
	return l.core.Transact(ctx, c, run, l.transact)
}

func (l *Ledger) transact(ctx context.Context, c ledger.Claim, run sqlstore.Method) (none ledger.Record, err error) {
	if err := l.room.Enter(ctx, c.Depth); err != nil {
		return none, err
	}
	defer l.room.Leave()
	t := &transaction{ledger: l, claim: c}
	if t.conn, err = l.db.Conn(ctx); err != nil {
		return none, err
	}
	defer t.conn.Close()
	if err := t.wrap(ctx); err != nil {
		return none, err
	}
	defer func() { t.end(ctx, t.broken || errors.Is(err, errReadOnly)) }()

	record, err := t.begin(ctx)
	if err != nil || record.State != ledger.Yours {
		return record, err
	}
	return record, t.apply(ctx, run(t.tx))
}

// A transaction is one try at running a method.
type transaction struct {
	ledger *Ledger
	claim  ledger.Claim

	conn     *sql.Conn
	tx       *sql.Tx
	cancelTx context.CancelFunc
	locks    []string // SQL for the name of each that the connection may hold
	open     bool     // autocommit is off
	broken   bool     // the transaction ended under the method

	stopWatching context.CancelFunc
	watcher      sync.WaitGroup
	probe        sync.Mutex // held while a probe waits for the connection
	probed       time.Time
}

// waiting returns for how long, at least, the driver has been inside one call. It
// leaves a probe behind, which gets the connection only once that call has returned.
func (t *transaction) waiting() time.Duration {
	if !t.probe.TryLock() {
		return time.Since(t.probed)
	}
	t.probed = time.Now()
	go func() {
		defer t.probe.Unlock()
		_ = t.conn.Raw(func(any) error { return nil })
	}()
	return 0
}

// wrap makes the *sql.Tx, which only BeginTx can. That starts an ordinary transaction
// too, which [transaction.begin] ends.
func (t *transaction) wrap(ctx context.Context) (err error) {
	// Not tied to ctx any longer than this: the driver's ROLLBACK cannot be interrupted.
	txCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, cancel)
	t.tx, err = t.conn.BeginTx(txCtx, nil)
	if t.cancelTx = cancel; !detach() || err != nil {
		cancel()
		return cmp.Or(err, ctx.Err())
	}
	return nil
}

func (t *transaction) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := t.tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// begin does everything up to the method. It takes its locks and reads the record
// before the transaction starts, so the method's snapshot is later than all of that.
func (t *transaction) begin(ctx context.Context) (none ledger.Record, err error) {
	l, c := t.ledger, t.claim
	if err := t.exec(ctx, "COMMIT"); err != nil {
		return none, err
	}
	seconds := leaseStep(cmp.Or(c.Lease, sqlstore.LongTimeout))
	t.locks = []string{l.leaseLock("connection_id()", seconds), l.recordLock(c.ID)}
	var connection int64
	var leased, locked bool
	if err := newStatement("SELECT connection_id(), get_lock("+t.locks[0]+", 0), get_lock("+t.locks[1]+", 0)").
		scan(ctx, t.tx, &connection, &leased, &locked); err != nil {
		return none, err
	}
	var over context.Context
	over, t.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	t.watcher.Go(func() { l.watch(ctx, over, connection, seconds, t.waiting) })

	for {
		v, err := l.look(ctx, t.tx, []ledger.Digest{c.ID})
		if err != nil {
			return none, err
		}
		record, next := v.decide(c, !locked)
		if record.State != ledger.Yours {
			if next == confirming {
				err = l.confirm(ctx, t.tx, v.location)
			}
			return record, err
		}
		if err := t.lockObject(ctx); err != nil {
			return none, err
		}
		claimed, err := t.claimRecord(ctx, &v, next == inserting)
		if claimed {
			return record, t.exec(ctx, sqlstore.Savepoint)
		}
		if err != nil && !hasCode(err, duplicateKey) && !isConflict(err) {
			return none, err
		}
		if err := t.rollBack(ctx, t.tx); err != nil { // a claim outside a transaction came first
			return none, err
		}
	}
}

func (t *transaction) lockObject(ctx context.Context) error {
	const withoutObject = 2
	if t.claim.Object == (ledger.Digest{}) || len(t.locks) > withoutObject {
		return nil
	}
	lock := "'" + t.ledger.lockSpace + "object." + hex.EncodeToString(t.claim.Object[:]) + "'"
	t.locks = append(t.locks, lock)
	// A little less than the operation's timeout, so that the error names the cause.
	wait := int64(t.ledger.core.Timeout.Seconds()) - 1
	var locked bool
	err := newStatement("SELECT get_lock("+lock+", ").int(wait).sql(")").scan(ctx, t.tx, &locked)
	if err == nil && !locked {
		err = fmt.Errorf("%w: another transaction holds the object", ledger.ErrFull)
	}
	return err
}

// nobody is the record's owner until the outcome is written. Others see it so only if
// the method commits by itself. The key then stays taken, and nobody can release it.
func (t *transaction) nobody() ledger.Claim {
	c := t.claim
	c.Owner = ^c.Owner
	return c
}

// claimRecord starts the transaction and writes the record.
func (t *transaction) claimRecord(ctx context.Context, v *view, isNew bool) (bool, error) {
	c := t.nobody()
	t.open = true
	if c.Isolation != sql.LevelDefault {
		if err := t.exec(ctx, "SET TRANSACTION ISOLATION LEVEL "+c.Isolation.String()); err != nil {
			return false, err
		}
	}
	if err := t.exec(ctx, "SET autocommit = 0"); err != nil {
		return false, err
	}
	if !isNew {
		return v.takeOver(ctx, t.tx, c, "lease = NULL, label = NULL")
	}
	_, err := newStatement("INSERT INTO dogen_records (id, fingerprint, owner, chosen, date) VALUES (").bytes(c.ID[:]).sql(", ").bytes(c.Fingerprint[:]).
		sql(", ").int(sqlstore.Owner(c)).sql(", ").bool(c.Chosen).sql(", greatest("+now+", ").int(c.Stamp.UnixMicro()).sql("))").exec(ctx, t.tx)
	return err == nil, err
}

// apply carries out a verdict, all but the final rollback.
func (t *transaction) apply(ctx context.Context, v ledger.Verdict) error {
	end := "ROLLBACK TO "
	if v.Record && v.KeepWrites {
		end = "RELEASE "
	}
	switch err := t.exec(ctx, end+sqlstore.Savepoint); {
	case errors.Is(err, sql.ErrTxDone) && ctx.Err() == nil:
		return t.endedEarly(ctx, t.conn, errors.New("the method called Commit or Rollback, which only the dispatcher may"))
	case hasCode(err, noSavepoint) && !v.Record:
		return t.endedEarly(ctx, t.tx, nil)
	case hasCode(err, noSavepoint):
		return t.endedEarly(ctx, t.tx, errIgnoredRollback)
	case err != nil || !v.Record:
		return err
	}
	if _, err := newStatement("UPDATE dogen_records SET owner = ").int(sqlstore.Owner(t.claim)).sql(", outcome = ").bytes(v.Outcome).
		sql(" WHERE id = ").bytes(t.claim.ID[:]).exec(ctx, t.tx); err != nil {
		return sqlstore.RolledBack(err)
	}
	return t.exec(ctx, "COMMIT") // the driver's own cannot be interrupted
}

var errIgnoredRollback = errors.New("the method carried on after its transaction was rolled back, as happens in a deadlock")

// endedEarly finds out whether a transaction that ended under its method was committed
// or rolled back. In the second case it returns cause, which may be nil.
func (t *transaction) endedEarly(ctx context.Context, in session, cause error) error {
	t.broken = true
	if err := t.rollBack(ctx, in); err != nil {
		return err
	}
	var committed bool
	err := newStatement("SELECT count(*) FROM dogen_records WHERE id = ").bytes(t.claim.ID[:]).
		sql(" AND owner = ").int(sqlstore.Owner(t.nobody())).scan(ctx, in, &committed)
	switch {
	case err != nil:
		return fmt.Errorf("the transaction ended inside the method: %w", err)
	case committed:
		return errors.New("the method committed some of its writes, by Commit or by a statement such as CREATE TABLE; its key stays taken")
	case cause != nil:
		return sqlstore.RolledBack(cause)
	}
	return nil
}

// rollBack undoes whatever is not committed, and turns autocommit on again.
func (t *transaction) rollBack(ctx context.Context, in session) error {
	_, err := in.ExecContext(ctx, "ROLLBACK")
	if err == nil {
		_, err = in.ExecContext(ctx, "SET autocommit = 1")
	}
	t.open = err != nil
	return err
}

// end rolls back unless the transaction has committed, and frees its locks. If it
// cannot be sure of both, it hangs up.
func (t *transaction) end(ctx context.Context, discard bool) {
	defer t.cancelTx()
	if t.stopWatching != nil {
		if ctx.Err() == nil {
			t.stopWatching()
		}
		t.probe.Lock() // for good: Raw must not race with Close
		if ctx.Err() != nil {
			hangUp(t.conn)
			_ = t.tx.Rollback()
			_ = t.conn.Close() // the watcher may need its place in the pool
		}
		t.watcher.Wait()
		t.stopWatching()
	}
	err := t.free(ctx, t.tx)
	if errors.Is(err, sql.ErrTxDone) {
		err = t.free(ctx, t.conn)
	}
	if err != nil || discard {
		hangUp(t.conn)
	}
	_ = t.tx.Rollback() // only gives the connection back
}

func (t *transaction) free(ctx context.Context, in session) error {
	if t.open {
		if err := t.rollBack(ctx, in); err != nil {
			return err
		}
	}
	_, err := in.ExecContext(ctx, "DO release_lock("+strings.Join(t.locks, "), release_lock(")+")")
	return err
}
