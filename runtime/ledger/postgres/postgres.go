// Package postgres stores a ledger of idempotency keys in PostgreSQL, through pgx.
// A retry is recognized after a restart, and by any replica that shares the
// database. Every write is on disk before it is acknowledged, even where
// synchronous_commit is off.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/dogen/dogen/internal/shared/failover"
	"github.com/dogen/dogen/runtime/internal/store/pgdsn"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

const name = "postgres ledger"

// connLifetime bounds how long a pool stays with a server that its address no longer
// leads to.
const connLifetime = 5 * time.Minute

// A Ledger is a [ledger.Transactor] in PostgreSQL. It must be closed.
type Ledger struct {
	core *sqlstore.Core
	// db serves transactional methods, and ledgerDB serves the ledger's other statements.
	// They are one pool if it is the user's.
	db, ledgerDB *sql.DB
	// wrapsPool says that the ledger made db around the user's pgxpool.
	wrapsPool bool
	// room keeps transactions from taking all of db, whose size capacity knows.
	room     *sqlstore.Room
	capacity *capacity
	// lockSpace tells this ledger's advisory locks from others in the database.
	lockSpace int32
	guard     *failover.Guard
	missing   *sqlstore.Missing // a pointer, so that a Ledger stays comparable
	// existing says that the ledger came from [OpenExisting].
	existing bool
}

var _ ledger.Transactor = (*Ledger)(nil)

// Open opens the ledger in the database that dsn names, as a URL or as keywords,
// and creates the tables if they are missing. ctx bounds only the opening.
//
// It uses up to 4 connections itself. [Ledger.DB] is a pool of up to 20 more, which
// runs 16 transactional methods at once and which you may resize. Both pools
// connect only to a server that takes writes, and renew each connection after 5 minutes.
func Open(ctx context.Context, dsn string, opts ...ledger.Option) (*Ledger, error) {
	return open(ctx, dsn, false, opts)
}

func open(ctx context.Context, dsn string, existing bool, opts []ledger.Option) (*Ledger, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, pgdsn.Redact(err))
	}
	if config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	pool := func(size int) *sql.DB {
		db := stdlib.OpenDB(*config)
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(size)
		db.SetConnMaxLifetime(connLifetime)
		return db
	}
	l := &Ledger{db: pool(20), ledgerDB: pool(4), existing: existing}
	if err := l.start(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), l.db.Close(), l.ledgerDB.Close())
	}
	return l, nil
}

// OpenDB opens the ledger in db, and creates the tables if they are missing. db
// must use pgx's driver, github.com/jackc/pgx/v5/stdlib.
//
// Set db's size first, to 4 or more: transactional methods leave 2 to 4 connections
// for other work. Give its connections a lifetime too, with
// [sql.DB.SetConnMaxLifetime].
func OpenDB(ctx context.Context, db *sql.DB, opts ...ledger.Option) (*Ledger, error) {
	l := &Ledger{db: db, ledgerDB: db}
	if err := l.start(ctx, opts); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return l, nil
}

func (l *Ledger) start(ctx context.Context, opts []ledger.Option) error {
	periods, err := sqlstore.Periods(opts)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sqlstore.LongTimeout)
	defer cancel()
	if err := l.prepare(ctx); err != nil {
		return err
	}
	l.guard = l.newGuard(periods.LosslessFailover)
	l.capacity = newCapacity(l.db)
	l.room = sqlstore.NewRoom(l.capacity.size)
	l.core = sqlstore.Start(sqlstore.Config{
		Name:        name,
		Timeout:     sqlstore.DefaultTimeout,
		TimeoutHint: "the server or its synchronous standby does not answer, a lock is held, or the pool has no free connection",
		IsFull:      func(err error) bool { return hasCode(err, diskFull) },
		IsConflict:  isConflict,
		Commit:      l.commit,
	})
	if l.existing {
		return nil
	}
	if err := l.guard.Start(ctx); err != nil {
		l.core.Close()
		return err
	}
	for _, err := range *l.missing {
		slog.Warn("dogen: "+name+" needs a migration", "error", err)
	}
	l.core.Collect(periods, l.collect)
	l.core.RunPeriodically(sweepInterval, "end abandoned transactions", l.sweep)
	return nil
}

// The SQLSTATE codes that the ledger acts on.
const (
	notSupported         = "0A000"
	invalidText          = "22P02"
	readOnlyTransaction  = "25006"
	noTransaction        = "25P01"
	noSavepoint          = "3B001"
	serializationFailure = "40001"
	deadlock             = "40P01"
	notPermitted         = "42501"
	noFunction           = "42883"
	diskFull             = "53100"
	wrongState           = "55000"
	lockTimeout          = "55P03"
)

func hasCode(err error, codes ...string) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, e.Code)
}

// DB returns the database, for your own tables.
func (l *Ledger) DB() *sql.DB { return l.db }

// Close stops the ledger. It closes the database unless that was given to
// [OpenDB] or [OpenPool].
func (l *Ledger) Close() error {
	l.core.Close()
	if l.wrapsPool {
		return l.db.Close()
	}
	if l.db == l.ledgerDB {
		return nil
	}
	return errors.Join(l.db.Close(), l.ledgerDB.Close())
}

// Claim implements [ledger.Ledger].
func (l *Ledger) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	if l.core.InTransaction(c.ID) {
		return ledger.Record{State: ledger.Running}, nil
	}
	ctx, cancel := l.core.WithTimeout(ctx)
	defer cancel()
	record, err := l.claim(ctx, c)
	if err != nil {
		return ledger.Record{}, l.core.WrapError(ctx, err)
	}
	return record, nil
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
	ctx, cancel := l.core.WithTimeout(ctx)
	defer cancel()
	// The record may be gone only because of an earlier release that is not durable.
	return l.core.WrapError(ctx, l.guard.Read(ctx, func(*failover.Term) (bool, error) {
		_, err := l.core.Write(ctx, sqlstore.Release, c, nil)
		return true, err
	}))
}
