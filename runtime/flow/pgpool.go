package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/dogen/dogen/runtime/internal/store/pgdsn"
)

// connectPostgres returns the pools of the database at dsn. It does not connect yet.
func connectPostgres(dsn string) (database, error) {
	mayHaveStranded := new(atomic.Bool)
	pool, err := openPool(dsn, statementHook{mayHaveStranded})
	if err != nil {
		return database{}, err
	}
	// One connection holds an advisory lock, one works under it, and one renews the lease.
	config := pool.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns, config.MaxConnIdleTime = 3, 0, 0, time.Minute
	side, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		pool.Close()
		return database{}, err
	}
	t := postgresTables(stdlib.OpenDBFromPool(side))
	return database{postgres: pool, tables: t, mayHaveStranded: mayHaveStranded, close: func() error {
		// Closing waits for queries, which a silent server never ends.
		waitBriefly(inBackground(func() {
			t.db.Close()
			side.Close()
			pool.Close()
		}))
		return nil
	}}, nil
}

// openPool makes the connection pool. If DBOS made it, DBOS would also connect to
// the database "postgres", and would create a new, empty database when the name is
// misspelt.
//
// DBOS retries while a database is down, but not after the two errors with which
// pgx reports one that vanished silently: io.ErrUnexpectedEOF for a connection
// that was closed, and context.DeadlineExceeded for a new one that gets no answer.
// That would stop a run, or lose its result. So the pool reports neither.
func openPool(dsn string, hook statementHook) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, pgdsn.Redact(err)
	}
	config.MaxConns++ // DBOS keeps one to listen on
	c := config.ConnConfig
	c.DialFunc, c.ConnectTimeout = dialWithin(cmp.Or(c.ConnectTimeout, 10*time.Second)), 0
	c.Tracer = hook
	c.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend { return pgproto3.NewFrontend(eofReader{r}, w) }
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if err := prepareSession(ctx, conn); err != nil {
			return err
		}
		return conn.PgConn().Conn().SetDeadline(time.Time{})
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

// dialWithin bounds the dial, and leaves a deadline on the connection for the handshake.
func dialWithin(timeout time.Duration) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		dialer := net.Dialer{Deadline: time.Now().Add(timeout)}
		conn, err := dialer.DialContext(ctx, network, address)
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, errors.New(err.Error())
		}
		if err != nil {
			return nil, err
		}
		_ = conn.SetDeadline(dialer.Deadline) // fails only if it is closed, which the handshake reports
		return conn, nil
	}
}

// An eofReader wraps io.EOF, which pgx would otherwise replace.
type eofReader struct{ io.Reader }

func (r eofReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("the connection was closed: %w", err)
	}
	return n, err
}
