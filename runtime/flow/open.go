package flow

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// OpenSQLite opens an engine whose histories are in the file at path, which is a
// plain path and not a URI. It creates the file if it is missing. Every record
// is on disk before the run goes on. ctx bounds only the opening.
func OpenSQLite(ctx context.Context, path string, opts ...Option) (*Engine, error) {
	return openSQLite(ctx, path, false, opts)
}

func openSQLite(ctx context.Context, path string, existing bool, opts []Option) (*Engine, error) {
	db, err := openFile(path, existing)
	if err != nil {
		return nil, fmt.Errorf("flow: opening %q: %w", path, err)
	}
	e, err := open(ctx, db, opts)
	if err != nil {
		return nil, fmt.Errorf("flow: opening %q: %w", path, err)
	}
	return e, nil
}

// openFile makes the pool, since DBOS's own has synchronous=NORMAL. A power cut
// could then lose the record of a call that has been sent.
func openFile(path string, existing bool) (database, error) {
	if path == "" || path == ":memory:" || strings.ContainsRune(path, 0) {
		return database{}, errors.New("that is not the path of a file")
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return database{}, err
	}
	settings := url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(5000)", "foreign_keys(ON)", "synchronous(FULL)", "fullfsync(1)"},
	}
	if existing {
		settings.Set("mode", "rw")
	} else {
		settings.Add("_pragma", "journal_mode(WAL)")
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/"), RawQuery: settings.Encode()}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return database{}, err
	}
	// Even DBOS's reads take the write lock. More connections would poll for it.
	db.SetMaxOpenConns(1)
	return database{sqlite: db, tables: sqliteTables(db), existing: existing, mayHaveStranded: new(atomic.Bool), close: db.Close}, nil
}

// OpenPostgres opens an engine whose histories are in the schema dogen_flow of a
// PostgreSQL database, and creates or migrates that schema. Several processes can
// share it, and take over from each other: see [Process] and [Lease]. ctx bounds
// only the opening.
func OpenPostgres(ctx context.Context, dsn string, opts ...Option) (*Engine, error) {
	return openPostgres(ctx, dsn, false, opts)
}

func openPostgres(ctx context.Context, dsn string, existing bool, opts []Option) (*Engine, error) {
	db, err := connectPostgres(dsn)
	if err != nil {
		return nil, fmt.Errorf("flow: opening PostgreSQL: %w", err)
	}
	db.existing = existing
	e, err := open(ctx, db, opts)
	if err != nil {
		return nil, fmt.Errorf("flow: opening PostgreSQL: %w", err)
	}
	return e, nil
}

// OpenExisting opens the histories that a program keeps at where, which is a
// postgres:// or postgresql:// URL, or the path of an SQLite file. It is for an
// operator's tool: it creates and migrates nothing, and implies [StartOnly].
func OpenExisting(ctx context.Context, where string, opts ...Option) (*Engine, error) {
	opts = append([]Option{StartOnly()}, opts...)
	if strings.HasPrefix(where, "postgres://") || strings.HasPrefix(where, "postgresql://") {
		return openPostgres(ctx, where, true, opts)
	}
	return openSQLite(ctx, where, true, opts)
}

// open closes db if it fails, and otherwise leaves that to the engine.
func open(ctx context.Context, db database, opts []Option) (*Engine, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	b, err := openBackend(ctx, db, c.process, c.logger)
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	return newEngine(c, b, db), nil
}
