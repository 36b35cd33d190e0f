package flow

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
)

// OpenSQLite opens an engine whose histories are in the file at path, which is a
// plain path and not a URI. It creates the file if it is missing. Every record
// is on disk before the run goes on. ctx bounds only the opening.
func OpenSQLite(ctx context.Context, path string, opts ...Option) (*Engine, error) {
	db, err := openFile(path)
	if err != nil {
		return nil, fmt.Errorf("flow: opening %q: %w", path, err)
	}
	e, err := open(ctx, database{sqlite: db, close: db.Close}, opts)
	if err != nil {
		return nil, fmt.Errorf("flow: opening %q: %w", path, err)
	}
	return e, nil
}

// openFile makes the pool, since DBOS's own has synchronous=NORMAL. A power cut
// could then lose the record of a call that has been sent.
func openFile(path string) (*sql.DB, error) {
	if path == "" || path == ":memory:" || strings.ContainsRune(path, 0) {
		return nil, errors.New("that is not the path of a file")
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	settings := url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(5000)", "foreign_keys(ON)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(1)"},
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/"), RawQuery: settings.Encode()}
	db, err := sql.Open("sqlite", uri.String())
	if err == nil {
		// Even DBOS's reads take the write lock. More connections would poll for it.
		db.SetMaxOpenConns(1)
	}
	return db, err
}

// OpenPostgres opens an engine whose histories are in the schema dogen_flow of a
// PostgreSQL database, and creates or migrates that schema. Several processes can
// share it if they register the same orchestrators: see [Process]. ctx bounds
// only the opening.
func OpenPostgres(ctx context.Context, dsn string, opts ...Option) (*Engine, error) {
	pool, err := openPool(dsn)
	if err != nil {
		return nil, fmt.Errorf("flow: opening PostgreSQL: %w", err)
	}
	closePool := func() error {
		waitBriefly(inBackground(pool.Close)) // it waits for queries, which a silent server never ends
		return nil
	}
	e, err := open(ctx, database{postgres: pool, close: closePool}, opts)
	if err != nil {
		return nil, fmt.Errorf("flow: opening PostgreSQL: %w", err)
	}
	return e, nil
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
