package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
)

// A fifoLock is a lock that is granted in order of arrival. SQLite's own lock is
// polled, so a busy writer would starve the others.
type fifoLock chan struct{}

func newFIFOLock() fifoLock { return make(fifoLock, 1) }

func (t fifoLock) lock(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t fifoLock) unlock() { <-t }

// A writer is the ledger's own connection, with its statements kept prepared.
type writer struct {
	// fileLock stands for the file's write lock within this process.
	fileLock fifoLock

	mu       sync.Mutex // held during a transaction, so that close waits for it
	db       *sql.DB
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
	missing  sqlstore.Missing
}

// IDs are random, so all of their index is hot. This cache holds two million.
const writerSettings = "PRAGMA busy_timeout = 0; PRAGMA cache_size = -65536"

func openWriter(ctx context.Context, uri string, wal, existing bool) (*writer, error) {
	ctx, cancel := context.WithTimeout(ctx, sqlstore.LongTimeout)
	defer cancel()
	db, err := sql.Open("sqlite", uri)
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	w := &writer{fileLock: newFIFOLock(), db: db, conn: conn, prepared: map[string]*sql.Stmt{}}
	if err := w.setUp(ctx, wal, existing); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("waiting for the database, which may be locked: %w", ctx.Err())
		}
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

func (w *writer) setUp(ctx context.Context, wal, existing bool) (err error) {
	// Not in the URI: these wait for a lock, and opening cannot be interrupted.
	if _, err := raiseSettings(ctx, w.conn); err != nil {
		return err
	}
	if err := prepareFile(ctx, w.conn, existing); err != nil {
		return err
	}
	if w.missing, err = ensureAdditions(ctx, w.conn, existing); err != nil {
		return err
	}
	if _, err := w.conn.ExecContext(ctx, writerSettings); err != nil || !wal {
		return err
	}
	return w.execWhenFree(ctx, "PRAGMA journal_mode = WAL")
}

func (w *writer) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var errs []error
	for _, stmt := range w.prepared {
		errs = append(errs, stmt.Close())
	}
	return errors.Join(append(errs, w.conn.Close(), w.db.Close())...)
}

func (w *writer) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := w.prepared[query]; ok {
		return stmt, nil
	}
	stmt, err := w.conn.PrepareContext(context.Background(), query)
	if err == nil {
		w.prepared[query] = stmt
	}
	return stmt, err
}

func (w *writer) Exec(query string, args ...any) (sql.Result, error) {
	stmt, err := w.prepare(query)
	if err != nil {
		return nil, err
	}
	return stmt.Exec(args...)
}

// execWhenFree runs a statement that needs a lock which another connection may hold.
// SQLite's own waiting backs off to a tenth of a second, and would lose every
// race against a busy process.
func (w *writer) execWhenFree(ctx context.Context, query string) error {
	for pause := time.Millisecond; ; pause = min(pause+pause/16, 10*time.Millisecond) {
		if _, err := w.Exec(query); !hasCode(err, sqlite3.SQLITE_BUSY) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *writer) Query(query string, args ...any) (*sql.Rows, error) {
	stmt, err := w.prepare(query)
	if err != nil {
		return nil, err
	}
	return stmt.Query(args...)
}

// update runs f under the file's write lock, and commits.
func (w *writer) update(ctx context.Context, f func(*records) error) error {
	if err := w.fileLock.lock(ctx); err != nil {
		return err
	}
	defer w.fileLock.unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.execWhenFree(ctx, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	r := newRecords(w)
	r.labels = w.missing[labelColumn] == nil
	err := f(r)
	if err == nil {
		err = w.execWhenFree(ctx, "COMMIT")
	}
	if err != nil {
		_, _ = w.Exec("ROLLBACK") // fails if SQLite has rolled back by itself
	}
	return err
}

func (w *writer) commit(ctx context.Context, take func() []*sqlstore.Write, _ bool) error {
	return w.update(ctx, func(r *records) error {
		for _, write := range take() {
			if err := r.apply(write); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *writer) collect(ctx context.Context, chosen bool, kept time.Duration) (more bool, err error) {
	err = w.update(ctx, func(r *records) (err error) {
		more, err = r.collect(chosen, kept)
		return err
	})
	return more, err
}
