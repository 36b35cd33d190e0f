package flow

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // modernc.org/sqlite, which needs no cgo
)

// OpenSQLite opens an engine whose histories are in the file at path, which is a
// plain path and not a URI. It creates the file if it is missing. Every record
// is on disk before the run goes on. ctx bounds only the opening.
func OpenSQLite(ctx context.Context, path string, opts ...Option) (*Engine, error) {
	db, err := openFile(path)
	if err != nil {
		return nil, fmt.Errorf("flow: opening %q: %w", path, err)
	}
	e, err := open(ctx, dbos.Config{SQLiteSystemDB: db}, db.Close, opts)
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
		awaitEnd(inBackground(pool.Close)) // it waits for queries, which a silent server never ends
		return nil
	}
	e, err := open(ctx, dbos.Config{SystemDBPool: pool, DatabaseSchema: "dogen_flow"}, closePool, opts)
	if err != nil {
		return nil, fmt.Errorf("flow: opening PostgreSQL: %w", err)
	}
	return e, nil
}

// open closes the pool if it fails, and otherwise leaves that to the engine.
func open(ctx context.Context, store dbos.Config, closePool func() error, opts []Option) (*Engine, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, errors.Join(err, closePool())
	}
	// DBOS continues only the runs of its own version, which by default is a hash
	// of the executable. Here every build may continue every run, and divergence
	// is caught step by step.
	store.AppName, store.ApplicationVersion, store.ExecutorID = "dogen", "dogen", c.process
	store.Serializer = verbatim{}
	// It warns of every run that stops, and reports the polls that its own shutdown cuts short.
	var closing atomic.Bool
	store.Logger = slog.New(gate{c.logger.Handler(), func(level slog.Level) bool { return level >= slog.LevelError && !closing.Load() }})

	// DBOS lives as long as the context that it is given.
	life, end := context.WithCancel(context.Background())
	detach := context.AfterFunc(ctx, end)
	root, err := dbos.NewContext(life, store)
	if !detach() {
		if err == nil {
			err = dbos.Shutdown(root, closeWait)
		}
		err = errors.Join(ctx.Err(), err)
	}
	if err != nil {
		end()
		return nil, errors.Join(err, closePool())
	}
	return newEngine(c, root, func() error {
		defer end()
		closing.Store(true)
		return errors.Join(dbos.Shutdown(root, closeWait), closePool())
	}), nil
}

// verbatim stores records as the JSON that they are, where DBOS would use base64.
type verbatim struct{}

func (verbatim) Name() string { return "dogen" }

func (verbatim) Encode(value any) (*string, error) {
	text, _ := value.(string) // anything else is nil
	return &text, nil
}

func (verbatim) Decode(text *string) (any, error) {
	if text == nil {
		return "", nil
	}
	return *text, nil
}
