// Package mysql stores a ledger of idempotency keys in MySQL or MariaDB, through
// go-sql-driver/mysql. A retry is recognized after a restart, and by any replica
// that shares the database. It refuses a server that acknowledges a commit before
// that is on disk.
package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

const name = "mysql ledger"

// A Ledger is a [ledger.Transactor] in MySQL or MariaDB. It must be closed.
type Ledger struct {
	core *sqlstore.Core
	// db serves transactional methods, and ledgerDB serves the ledger's other statements.
	// They are one pool if it is the user's.
	db, ledgerDB *sql.DB
	room         *sqlstore.Room
	dialect
	// lockSpace starts the names of this ledger's locks, which the whole server shares.
	lockSpace string
	// position is the highest that dogen_server is known to hold durably.
	position atomic.Int64
	lossless bool
}

var _ ledger.Transactor = (*Ledger)(nil)

// connectionLifetime lets a pool follow a name that has moved to another server.
const connectionLifetime = 5 * time.Minute

// Open opens the ledger in the database that dsn names, and creates the tables if
// they are missing. dsn is the driver's user:password@tcp(host:port)/database, or a
// mysql:// URL, either with the driver's parameters. ctx bounds only the opening.
//
// It uses up to 4 connections itself. [Ledger.DB] is a pool of up to 20 more, which
// transactional methods run on and which you may resize.
func Open(ctx context.Context, dsn string, opts ...ledger.Option) (*Ledger, error) {
	return open(dsn, func(l *Ledger) error { return l.start(ctx, opts) })
}

// OpenExisting opens a ledger for an operator. It fails if there is none, changes
// nothing as it opens, and drops no expired records.
func OpenExisting(ctx context.Context, dsn string) (*Ledger, error) {
	return open(dsn, func(l *Ledger) error { return l.connect(ctx, checkTables) })
}

// OpenDB opens the ledger in db, and creates the tables if they are missing. db must
// use go-sql-driver/mysql, and have autocommit on. If you limit its size, allow 2
// connections or more: transactional methods leave some free for the ledger.
func OpenDB(ctx context.Context, db *sql.DB, opts ...ledger.Option) (*Ledger, error) {
	l := &Ledger{db: db, ledgerDB: db}
	if err := l.start(ctx, opts); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return l, nil
}

func open(dsn string, start func(*Ledger) error) (*Ledger, error) {
	config, err := parseDSN(dsn)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	own := config.Clone()
	if own.Params == nil {
		own.Params = map[string]string{}
	}
	// After these waits a group breaks up, and only the write that is blocked goes on waiting.
	own.Params["innodb_lock_wait_timeout"], own.Params["lock_wait_timeout"] = "1", "1"
	forMethods, err := mysql.NewConnector(config)
	forLedger, ownErr := mysql.NewConnector(own)
	if err := errors.Join(err, ownErr); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	l := &Ledger{db: newPool(forMethods, 20), ledgerDB: newPool(forLedger, 4)}
	if err := start(l); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), l.db.Close(), l.ledgerDB.Close())
	}
	return l, nil
}

func newPool(connector driver.Connector, size int) *sql.DB {
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxLifetime(connectionLifetime)
	return db
}

// start opens the ledger for a server.
func (l *Ledger) start(ctx context.Context, opts []ledger.Option) error {
	periods, err := sqlstore.Periods(opts)
	if err != nil {
		return err
	}
	l.lossless = periods.LosslessFailover
	if err := l.connect(ctx, func(ctx context.Context, conn *sql.Conn) error {
		err := checkTables(ctx, conn)
		if errors.Is(err, sqlstore.ErrNoLedger) {
			err = l.createTables(ctx, conn)
		}
		if err == nil {
			err = l.advance(ctx, conn)
		}
		return err
	}); err != nil {
		return err
	}
	l.core.Collect(periods, l.collect)
	l.core.RunPeriodically(sweepInterval, "end abandoned transactions", l.sweep)
	return nil
}

// connect checks the server, lets prepare see to the tables, and starts the core.
func (l *Ledger) connect(ctx context.Context, prepare func(context.Context, *sql.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, sqlstore.LongTimeout)
	defer cancel()
	if err := l.withConn(ctx, func(conn *sql.Conn) error {
		if err := l.checkServer(ctx, conn); err != nil {
			return err
		}
		return prepare(ctx, conn)
	}); err != nil {
		return err
	}
	l.room = sqlstore.NewRoom(func() int { return l.db.Stats().MaxOpenConnections })
	l.core = sqlstore.Start(sqlstore.Config{
		Name:        name,
		Timeout:     sqlstore.DefaultTimeout,
		TimeoutHint: "the server does not answer, its disk is full, a lock is held, or the pool has no free connection",
		IsFull:      isFull,
		IsConflict:  isConflict,
		Commit:      l.commit,
	})
	return nil
}

// withConn runs f on one connection, so that all its statements reach one server.
func (l *Ledger) withConn(ctx context.Context, f func(*sql.Conn) error) error {
	conn, err := l.ledgerDB.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = f(conn); errors.Is(err, errReadOnly) {
		hangUp(conn) // a new connection to the same address may reach the new primary
	}
	return err
}

// hangUp closes conn's socket, so that the server rolls back its transaction and
// frees its locks, and the pool does not use it again.
func hangUp(conn *sql.Conn) {
	_ = sqlstore.Raw(conn, driver.Conn.Close) // fails only if it is closed already
}

// The server's error numbers that the ledger acts on.
const (
	diskFull       = 1021
	recordChanged  = 1020 // MariaDB's serialization failure
	duplicateKey   = 1062
	noSuchThread   = 1094
	tableFull      = 1114
	noSuchTable    = 1146
	packetTooLarge = 1153
	lockTimeout    = 1205
	deadlock       = 1213
	noSavepoint    = 1305
	groupConflict  = 3101 // Group Replication rolled the commit back
)

func hasCode(err error, codes ...uint16) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(codes, e.Number)
}

func isFull(err error) bool {
	return hasCode(err, diskFull, tableFull, packetTooLarge) || errors.Is(err, mysql.ErrPktTooLarge)
}

func isConflict(err error) bool {
	return hasCode(err, deadlock, recordChanged, groupConflict) || errors.Is(err, errIgnoredRollback)
}

// DB returns the database, for your own tables.
func (l *Ledger) DB() *sql.DB { return l.db }

// Close stops the ledger. It closes the database unless that came from [OpenDB].
func (l *Ledger) Close() error {
	l.core.Close()
	if l.db == l.ledgerDB {
		return nil
	}
	return errors.Join(l.db.Close(), l.ledgerDB.Close())
}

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
