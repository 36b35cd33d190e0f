package sqlite

import (
	"context"
	"database/sql"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// Transact implements [ledger.Transactor]. The transaction holds the whole
// file, and so every object, and is serializable whatever level c asks for. It is
// rolled back as soon as ctx ends.
func (l *Ledger) Transact(ctx context.Context, c ledger.Claim, run func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
	return l.core.Transact(ctx, c, run, l.transact)
}

func (l *Ledger) transact(ctx context.Context, c ledger.Claim, run sqlstore.Method) (none ledger.Record, err error) {
	unlock, err := lockUntilDone(ctx, l.transactions)
	if err != nil {
		return none, err
	}
	defer unlock()
	conn, err := l.db.Conn(ctx)
	if err != nil {
		return none, err
	}
	defer conn.Close()
	restore, err := raiseSettings(ctx, conn)
	defer restore()
	if err != nil {
		return none, err
	}
	unlockWriter, err := lockUntilDone(ctx, l.writer.fileLock)
	if err != nil {
		return none, err
	}
	defer unlockWriter()

	// After some failures SQLite rolls back by itself. If the method carried on,
	// each of its later statements would commit alone, with the key free.
	if err := onCommit(conn, func() (refuse int32) { return 1 }); err != nil {
		return none, err
	}
	defer onCommit(conn, nil) //nolint:errcheck // fails only if the connection is closed
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return none, err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit

	record, err := claimIn(ctx, tx, c)
	if err != nil || record.State != ledger.Yours {
		return record, err
	}
	defer lendConnection(ctx, l.db)()
	verdict := run(tx)
	if !verdict.Record {
		return record, explainBusy(verdict)
	}
	if err := sqlstore.ApplyVerdict(ctx, tx, c, verdict); err != nil {
		return none, err
	}
	if err := onCommit(conn, nil); err != nil {
		return none, err
	}
	return record, commit(tx)
}

// commit marks the failures after which SQLite has certainly committed nothing.
func commit(tx *sql.Tx) error {
	err := tx.Commit()
	switch {
	case hasCode(err, sqlite3.SQLITE_CONSTRAINT): // a deferred foreign key
		return sqlstore.RolledBack(err)
	case hasCode(err, sqlite3.SQLITE_BUSY): // a reader would not leave a file that is not in WAL mode
		return fmt.Errorf("%w: %w", ledger.ErrConflict, err)
	}
	return err
}

// lockUntilDone takes t, and releases it when unlock is called or ctx ends.
// database/sql rolls back when ctx ends, so a method that ignores its deadline
// blocks nobody else.
func lockUntilDone(ctx context.Context, t fifoLock) (unlock func(), err error) {
	if err := t.lock(ctx); err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, t.unlock)
	return func() {
		if stop() {
			t.unlock()
		}
	}, nil
}

func onCommit(conn *sql.Conn, hook sqlite.CommitHookFn) error {
	return sqlstore.Raw(conn, func(c sqlite.HookRegisterer) error {
		c.RegisterCommitHook(hook)
		return nil
	})
}

func claimIn(ctx context.Context, tx *sql.Tx, c ledger.Claim) (ledger.Record, error) {
	// The user's pool may begin without the write lock, and SQLite waits for it
	// only if nothing has been read yet.
	if _, err := tx.ExecContext(ctx, "DELETE FROM dogen_format WHERE false"); err != nil {
		return ledger.Record{}, err
	}
	c.Lease = 0
	record, err := newRecords(tx).claim(c)
	if err != nil || record.State != ledger.Yours {
		return record, err
	}
	_, err = tx.ExecContext(ctx, "UPDATE dogen_records SET lease = NULL WHERE id = ?; "+sqlstore.Savepoint, c.ID[:])
	return record, err
}

// raiseSettings raises each pragma of conn that is below its value in [settings].
// restore puts the old values back.
func raiseSettings(ctx context.Context, conn *sql.Conn) (restore func(), err error) {
	undo := ""
	restore = func() {
		if undo != "" {
			_, _ = conn.ExecContext(context.Background(), undo) // the stronger settings harm nothing
		}
	}
	for _, want := range settings {
		var was int64
		if err := conn.QueryRowContext(ctx, "PRAGMA "+want.pragma).Scan(&was); err != nil {
			return restore, err
		}
		if was >= want.value {
			continue
		}
		undo = fmt.Sprintf("PRAGMA %v; %s", setting{want.pragma, was}, undo)
		if _, err := conn.ExecContext(ctx, "PRAGMA "+want.String()); err != nil {
			return restore, err
		}
	}
	return restore, nil
}
