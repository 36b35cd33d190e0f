// Package sqlite stores a ledger of idempotency keys in an SQLite file, through
// modernc.org/sqlite, which needs no cgo. It suits a service on one machine: a
// retry is recognized even after a restart. Every write is on disk before it is
// acknowledged.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

const name = "sqlite ledger"

// A Ledger is a [ledger.Transactor] in an SQLite file. It must be closed.
//
// SQLite has one writer at a time, so every other write waits while a
// transactional method runs, and fails after 5 seconds.
type Ledger struct {
	core   *sqlstore.Core
	db     *sql.DB
	writer *writer
	// Transactions queue here, so that only one is ever ahead of a renewal.
	transactions fifoLock
	close        func() error
}

var _ ledger.Transactor = (*Ledger)(nil)

// Open opens the ledger in the file at path, which is a plain path and not a
// URI. It creates the file and the tables if they are missing, and puts the
// file in WAL mode. ctx bounds only the opening.
func Open(ctx context.Context, path string, opts ...ledger.Option) (*Ledger, error) {
	if path == "" || path == ":memory:" {
		return nil, fmt.Errorf("%s: %w", name, errNoFile)
	}
	l, err := open(ctx, nil, path, false, opts)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", name, path, err)
	}
	return l, nil
}

// OpenDB opens the ledger in db's file, and creates the tables if they are
// missing. db must use the driver modernc.org/sqlite.
//
// Transactional methods get their connections from db, and replace any commit
// hook on them. The ledger's other writes use one more connection of its own,
// so db's size and settings do not matter to them.
func OpenDB(ctx context.Context, db *sql.DB, opts ...ledger.Option) (*Ledger, error) {
	path, err := fileOf(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	l, err := open(ctx, db, path, false, opts)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", name, path, err)
	}
	return l, nil
}

var errNoFile = errors.New("the database must be a file; for a ledger in memory use ledger.NewMemory")

func fileOf(ctx context.Context, db *sql.DB) (path string, err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	// Two copies of SQLite in one process would not see each other's locks.
	if err := sqlstore.Raw(conn, func(sqlite.HookRegisterer) error { return nil }); err != nil {
		return "", fmt.Errorf("%w; use modernc.org/sqlite", err)
	}
	// Unlike a SELECT, this takes no lock. The main database comes first.
	if err := conn.QueryRowContext(ctx, "PRAGMA database_list").Scan(new(int), new(string), &path); err != nil {
		return "", err
	}
	if path == "" {
		return "", errNoFile
	}
	return path, nil
}

// open makes a pool of its own if db is nil. For existing, see [OpenExisting].
func open(ctx context.Context, db *sql.DB, path string, existing bool, opts []ledger.Option) (*Ledger, error) {
	periods, err := sqlstore.Periods(opts)
	if err != nil {
		return nil, err
	}
	uri, err := uriOf(path)
	if err != nil {
		return nil, err
	}
	ownDB := db == nil
	if existing {
		uri += "&mode=rw"
	}
	w, err := openWriter(ctx, uri, ownDB && !existing, existing)
	if err != nil {
		return nil, err
	}
	if ownDB {
		query := url.Values{}
		for _, s := range settings {
			if s.pragma == besideTimeout.pragma {
				s = besideTimeout
			}
			query.Add("_pragma", s.String())
		}
		if db, err = sql.Open("sqlite", uri+"&"+query.Encode()); err != nil {
			return nil, errors.Join(err, w.close())
		}
	}
	l := &Ledger{db: db, writer: w, transactions: newFIFOLock()}
	l.core = sqlstore.Start(sqlstore.Config{
		Name:    name,
		Timeout: sqlstore.DefaultTimeout,
		TimeoutHint: "the database is locked by another writer, or has no free connection " +
			"(a transactional method cannot call a dispatcher whose ledger is in the same file)",
		IsFull: func(err error) bool { return hasCode(err, sqlite3.SQLITE_FULL) },
		Commit: w.commit,
	})
	if !existing {
		l.core.Collect(periods, w.collect)
	}
	l.close = sync.OnceValue(func() error {
		l.core.Close()
		if ownDB {
			return errors.Join(db.Close(), w.close())
		}
		return w.close()
	})
	return l, nil
}

// A setting is a pragma for which a higher value is safer.
type setting struct {
	pragma string
	value  int64
}

func (s setting) String() string { return fmt.Sprintf("%s = %d", s.pragma, s.value) }

// settings are the least that a connection needs for writing to the ledger.
var settings = []setting{
	{"busy_timeout", sqlstore.LongTimeout.Milliseconds()},
	{"synchronous", 3}, // EXTRA: FULL, and the removal of a rollback journal is synced too
	{"fullfsync", 1},   // or macOS leaves data in the drive's cache
}

func uriOf(path string) (string, error) {
	if strings.ContainsRune(path, 0) {
		// SQLite would open the file named by what comes before it.
		return "", errors.New("the path holds a NUL byte")
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/"), RawQuery: "_txlock=immediate"}
	return uri.String(), nil
}

func hasCode(err error, code int) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && e.Code()&0xff == code
}

// DB returns the database, for your own tables. Inside a transactional method
// use [ledger.Tx]: a write through DB would wait for the method itself, and
// fail after 10 seconds.
func (l *Ledger) DB() *sql.DB { return l.db }

// Close stops the ledger. It closes the database unless that came from [OpenDB].
func (l *Ledger) Close() error { return l.close() }

// Claim implements [ledger.Ledger].
func (l *Ledger) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	return l.core.Claim(ctx, c)
}

// Renew implements [ledger.Ledger].
func (l *Ledger) Renew(ctx context.Context, c ledger.Claim) error {
	return l.core.Change(ctx, sqlstore.Renew, c, nil)
}

// Finish implements [ledger.Ledger].
func (l *Ledger) Finish(ctx context.Context, c ledger.Claim, outcome []byte) error {
	return l.core.Change(ctx, sqlstore.Finish, c, outcome)
}

// Release implements [ledger.Ledger].
func (l *Ledger) Release(ctx context.Context, c ledger.Claim) error {
	return l.core.Change(ctx, sqlstore.Release, c, nil)
}
