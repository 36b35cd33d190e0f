package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

// behindPgBouncer returns the DSN of a database through a pool of size connections.
func behindPgBouncer(t *testing.T, dsn string, size int) string {
	config, err := pgx.ParseConfig(dsn)
	storetest.Must(t, err)
	return testserver.StartPgBouncer(t, fmt.Sprint(config.Host, ":", config.Port), config.Database, fmt.Sprint("default_pool_size = ", size))
}

// onEachPool runs a test on ledgers whose pools state their size, and hide it.
func onEachPool(t *testing.T, test func(*testing.T, *postgres.Ledger)) {
	t.Parallel()
	for name, opened := range map[string]func(t *testing.T, dsn string) *postgres.Ledger{
		"Open":     func(t *testing.T, dsn string) *postgres.Ledger { return open(t, dsn) },
		"OpenPool": func(t *testing.T, dsn string) *postgres.Ledger { return openPool(t, pgxPool(t, dsn, 4)) },
		"a hidden pgxpool": func(t *testing.T, dsn string) *postgres.Ledger {
			return openDB(t, storetest.Opened(t, stdlib.OpenDBFromPool(pgxPool(t, dsn, 4)), nil))
		},
		"PgBouncer": func(t *testing.T, dsn string) *postgres.Ledger { return open(t, behindPgBouncer(t, dsn, 6)) },
	} {
		t.Run(name, func(t *testing.T) { test(t, opened(t, newDatabase(t))) })
	}
}

// untilRun repeats a call that a loaded machine may have kept waiting too long for room.
func untilRun(t *testing.T, call func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for err = call(ctx); errors.Is(err, do.ErrOverloaded); {
		err = call(ctx)
	}
	return err
}

func TestMethodsReadBesideTheirTransactions(t *testing.T) {
	onEachPool(t, func(t *testing.T, l *postgres.Ledger) {
		bank := storetest.Serve(l, func(ctx context.Context) error {
			time.Sleep(50 * time.Millisecond) // lets the others take what connections they can
			return l.DB().QueryRowContext(ctx, "SELECT 1").Scan(new(int))
		})
		storetest.Must(t, storetest.AtOnce(24, func(int) error { return untilRun(t, bank.Pay) }))
	})
}

// The inner calls go over HTTP, so only the wire can say that they are inner ones.
func TestObjectsCallOtherObjectsInTransactions(t *testing.T) {
	onEachPool(t, func(t *testing.T, l *postgres.Ledger) {
		var accounts *storetest.AccountNamespace
		server := httptest.NewServer(storetest.NewAccountObjects(func(_ context.Context, name string) (storetest.Account, error) {
			return account{func(ctx context.Context) error {
				if time.Sleep(10 * time.Millisecond); strings.HasPrefix(name, "to ") {
					return nil
				}
				return accounts.GetByName("to " + name).Pay(do.WithKey(ctx, do.DeriveKey(ctx, "pay")))
			}}, nil
		}, l, storetest.Quiet))
		defer server.Close()
		transport := do.HTTP(server.URL)
		defer transport.Close()
		accounts = storetest.NewAccountNamespace(transport)
		storetest.Must(t, storetest.AtOnce(40, func(i int) error { return untilRun(t, accounts.GetByName(fmt.Sprint(i)).Pay) }))
	})
}

type account struct{ storetest.Func }

func (account) Balance(context.Context) (int, error) { return 0, nil }

// shortClaim has a lease that a test can outlast.
func shortClaim() ledger.Claim {
	c := storetest.NewClaim()
	c.Lease = 2 * time.Second
	return c
}

// Other users of the pool leave no connection for renewals, while another replica sweeps.
func TestTransactionsOutlastTheirLeaseWithNoOtherConnection(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	sweeper, pool := open(t, dsn), pgxPool(t, dsn, 7)
	l := openPool(t, pool)
	const outlast = 3500 * time.Millisecond
	var inside, working atomic.Int64
	starved, done := make(chan struct{}), make(chan struct{})
	methods := []storetest.Func{
		func(context.Context) error { time.Sleep(outlast); return nil },
		func(ctx context.Context) error { return execIn(ctx, "SELECT pg_sleep(3.5)") },
		func(ctx context.Context) (err error) { // pgx's calls race the pings
			for began := time.Now(); time.Since(began) < outlast && err == nil; time.Sleep(5 * time.Millisecond) {
				rows, _ := postgres.Tx(ctx).Query(ctx, "SELECT generate_series(1, 3)")
				_, err = pgx.CollectRows(rows, pgx.RowTo[int])
			}
			return err
		},
	}
	working.Store(int64(len(methods)))
	storetest.Must(t, storetest.AtOnce(len(methods), func(i int) error {
		return storetest.Serve(l, func(ctx context.Context) error {
			if inside.Add(1) == int64(len(methods)) {
				for range 7 - len(methods) {
					if conn, err := pool.Acquire(ctx); err == nil {
						t.Cleanup(conn.Release)
					}
				}
				close(starved)
			}
			<-starved
			err := methods[i](ctx)
			if n := storetest.Count(t, sweeper.DB(), "SELECT count(*) FROM dogen_transactions"); n != 0 {
				t.Errorf("%d leases were renewed, so the pool was not starved", n)
			}
			if working.Add(-1) == 0 {
				close(done)
			}
			<-done
			return err
		}, do.Lease(2*time.Second)).Pay(t.Context())
	}))
	if n := inside.Load(); n != int64(len(methods)) {
		t.Errorf("%d methods ran %d times", len(methods), n)
	}
}

func TestAMethodThatReadsSlowlyKeepsItsTransaction(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t))
	_, err := l.Transact(t.Context(), shortClaim(), func(tx *sql.Tx) ledger.Verdict {
		rows, err := tx.Query("SELECT generate_series(1, 4)")
		storetest.Must(t, err)
		defer rows.Close()
		n := 0
		for ; rows.Next(); n++ {
			time.Sleep(900 * time.Millisecond)
		}
		if n != 4 || rows.Err() != nil {
			t.Errorf("read %d rows (error: %v), want 4", n, rows.Err())
		}
		return storetest.Commit(tx)
	})
	storetest.Must(t, err)
}

// A fading connection can go dark: it then drops what is written, and the server
// does not hear of its closing.
type fading struct {
	net.Conn
	dark atomic.Bool
}

func (f *fading) Write(p []byte) (int, error) {
	if f.dark.Load() || strings.Contains(string(p), "go dark") {
		f.dark.Store(true)
		return len(p), nil
	}
	return f.Conn.Write(p)
}

func (f *fading) Close() error {
	if f.dark.Load() {
		return f.SetDeadline(time.Now())
	}
	return f.Conn.Close()
}

func (f *fading) SetDeadline(t time.Time) error {
	if f.dark.Load() {
		t = time.Now()
	}
	return f.Conn.SetDeadline(t)
}

func TestATransactionWhoseConnectionGoesDarkLosesItsLocks(t *testing.T) {
	t.Parallel()
	for name, statement := range map[string]storetest.Func{
		"database/sql": func(ctx context.Context) error { return execIn(ctx, "SELECT 'go dark'") },
		"pgx": func(ctx context.Context) error {
			postgres.Tx(ctx).Conn() // as River does, which stops the pings
			_, err := postgres.Tx(ctx).Exec(ctx, "SELECT 'go dark'")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config, err := pgx.ParseConfig(newDatabase(t))
			storetest.Must(t, err)
			opened := make(chan net.Conn, 100)
			t.Cleanup(func() {
				for range len(opened) {
					(<-opened).Close() // for a dark one, nothing else does
				}
			})
			config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, addr)
				if err != nil {
					return nil, err
				}
				opened <- conn
				return &fading{Conn: conn}, nil
			}
			l, runs := openDB(t, storetest.Opened(t, stdlib.OpenDB(*config), nil)), 0
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			// The retry waits for the first attempt's lock on the key.
			err = storetest.Serve(l, func(ctx context.Context) error {
				if runs++; runs == 1 {
					return statement(ctx)
				}
				return nil
			}, do.Lease(time.Second)).Pay(ctx)
			if err != nil || runs != 2 {
				t.Errorf("got %v after %d runs, want success after 2", err, runs)
			}
		})
	}
}
