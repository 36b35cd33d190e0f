package flow

// Only the files named dbos*.go import DBOS Transact, or know its tables. The rest of
// the package uses the types backend and workflow, whose methods mention no DBOS type.

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // modernc.org/sqlite, which needs no cgo
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

// errIDTaken means that a run with the id exists already.
var errIDTaken = errors.New("the id is taken")

// A database is an open connection pool. One of sqlite and postgres is set.
type database struct {
	sqlite   *sql.DB
	postgres *pgxpool.Pool
	tables   tables
	existing bool // it is not to be created or migrated
	// mayHaveStranded is set after a failure that may have left a run claimed and not executed.
	mayHaveStranded *atomic.Bool
	close           func() error
}

// A backend stores runs and their records, and calls [program.drive] for each run
// that this process is to execute. It treats a record as text.
type backend struct {
	root            dbos.Context
	cancel          context.CancelFunc
	closing         atomic.Bool
	driving         runSet
	tables          tables
	mayHaveStranded *atomic.Bool
	// identity tells this database from others. It is empty after [OpenExisting].
	identity string

	// For what DBOS has no call for. Statements take $1, and name a table as schema + name.
	db       *sql.DB
	schema   string
	postgres *pgxpool.Pool // nil on SQLite
}

// openBackend creates or migrates the tables. ctx bounds only the opening.
func openBackend(ctx context.Context, db database, process string, logger *slog.Logger) (b *backend, err error) {
	if db.existing {
		if err := db.tables.checkExist(ctx); err != nil {
			return nil, err
		}
		return openDBOS(ctx, db, process, logger)
	}
	err = db.tables.exclusively(ctx, migrationLock, func() error {
		if b, err = openDBOS(ctx, db, process, logger); err != nil {
			return err
		}
		if err := db.tables.migrate(ctx); err != nil {
			return err
		}
		return b.migrateOutbox(ctx)
	})
	if err != nil && b != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, err
}

func openDBOS(ctx context.Context, db database, process string, logger *slog.Logger) (*backend, error) {
	b := &backend{tables: db.tables, mayHaveStranded: db.mayHaveStranded}
	config := dbos.Config{
		// DBOS continues only the runs of its own version, which by default is a hash
		// of the executable. Here every build may continue every run, and divergence
		// is caught step by step.
		AppName: "dogen", ApplicationVersion: "dogen", ExecutorID: process,
		SQLiteSystemDB: db.sqlite,
		SkipMigrations: db.existing,
		Serializer:     plainSerializer{},
		Logger:         slog.New(filterHandler{logger.Handler(), b.logs}),
	}
	if db.postgres != nil {
		config.SystemDBPool, config.DatabaseSchema = db.postgres, "dogen_flow"
	}
	// DBOS lives as long as the context that it is given.
	lifetime, cancel := context.WithCancel(context.Background())
	detach := context.AfterFunc(ctx, cancel)
	root, err := dbos.NewContext(lifetime, config)
	if !detach() {
		if err == nil {
			err = dbos.Shutdown(root, closeWait)
		}
		err = errors.Join(ctx.Err(), err)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	b.root, b.cancel, b.db, b.postgres = root, cancel, db.sqlite, db.postgres
	if db.postgres != nil {
		b.db, b.schema = stdlib.OpenDBFromPool(db.postgres), config.DatabaseSchema+"."
		context.AfterFunc(lifetime, func() { b.db.Close() })
	}
	return b, nil
}

// logs reports whether a line of DBOS's log is worth keeping. DBOS warns of every run
// that stops, and logs an error for each poll that its own shutdown interrupts.
//
// An error in the log is also the only sign that DBOS has dropped a run that it claimed.
func (b *backend) logs(level slog.Level) bool {
	if level < slog.LevelError || b.closing.Load() {
		return false
	}
	b.mayHaveStranded.Store(true)
	return true
}

// close leaves the database open.
func (b *backend) close() error {
	defer b.cancel()
	b.closing.Store(true)
	return dbos.Shutdown(b.root, closeWait)
}

// plainSerializer stores records as the JSON that they are, where DBOS would use base64.
type plainSerializer struct{}

func (plainSerializer) Name() string { return "dogen" }

func (plainSerializer) Encode(value any) (*string, error) {
	text, _ := value.(string) // anything else is nil
	return &text, nil
}

func (plainSerializer) Decode(text *string) (any, error) {
	if text == nil {
		return "", nil
	}
	return *text, nil
}
