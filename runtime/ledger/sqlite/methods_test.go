package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
)

func TestEndings(t *testing.T) {
	t.Parallel()
	l := open(t, tempPath(t))
	storetest.Endings(t, l, l.DB())
}

func TestARefusedCommitIsInNoDoubt(t *testing.T) {
	t.Parallel()
	db, err := sql.Open("sqlite", tempPath(t)+"?_pragma=foreign_keys(1)")
	storetest.Exec(t, storetest.Opened(t, db, err), "CREATE TABLE seats (id PRIMARY KEY, next REFERENCES seats DEFERRABLE INITIALLY DEFERRED)")
	storetest.RefusedCommit(t, openDB(t, db), "INSERT INTO seats VALUES (1, 2)", "FOREIGN KEY")
}

func TestMethodsReadBesideTheirTransactionsOnAPoolOfOne(t *testing.T) {
	t.Parallel()
	fakeclock.Test(t, func(t *testing.T) {
		db := usersDB(t, tempPath(t))
		bank := storetest.Serve(openDB(t, db), func(ctx context.Context) error {
			time.Sleep(150 * time.Millisecond)
			return db.QueryRowContext(ctx, "SELECT version FROM dogen_format").Scan(new(int))
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		storetest.Must(t, storetest.AtOnce(16, func(int) error { return bank.Pay(ctx) }))
		if stats := db.Stats(); stats.MaxOpenConnections != 1 || stats.OpenConnections != 1 {
			t.Errorf("the pool was left with %d connections and a limit of %d", stats.OpenConnections, stats.MaxOpenConnections)
		}
	})
}

func TestAWriteBesideTheTransactionFailsWithItsCause(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	own := usersDB(t, path)
	storetest.Exec(t, own, "CREATE TABLE paid (n)")
	l := openDB(t, own)
	for _, db := range []*sql.DB{own, usersDB(t, path)} {
		err := storetest.Serve(l, func(ctx context.Context) error {
			_, err := db.ExecContext(ctx, "INSERT INTO paid VALUES (1)")
			return err
		}).Pay(t.Context())
		if storetest.WantError(t, err, "database is locked", "ledger.Tx"); errors.Is(err, do.ErrOutcomeUnknown) {
			t.Errorf("%v is in doubt", err)
		}
	}
}

// A balance is a [storetest.Account] that reads its table only when it is opened.
type balance struct {
	storetest.Func
	n int
}

func (b balance) Balance(context.Context) (int, error) { return b.n, nil }

func TestAPolledObjectSeesAnotherReplicasCommit(t *testing.T) {
	t.Parallel()
	fakeclock.Test(t, func(t *testing.T) {
		l := open(t, tempPath(t))
		storetest.Exec(t, l.DB(), "CREATE TABLE paid (n)")
		replica := func() storetest.Account {
			return storetest.NewAccountNamespace(do.InProcess(storetest.NewAccountObjects(func(context.Context, string) (storetest.Account, error) {
				return balance{n: storetest.Count(t, l.DB(), "SELECT count(*) FROM paid"), Func: func(ctx context.Context) error {
					_, err := ledger.Tx(ctx).ExecContext(ctx, "INSERT INTO paid VALUES (1)")
					return err
				}}, nil
			}, l))).GetByName("ann")
		}
		polled := replica()
		for second, want := range []int{0, 0, 0, 0, 0, 1} {
			if got, err := polled.Balance(t.Context()); got != want || err != nil {
				t.Errorf("after %ds the balance is %d, %v; want %d", second, got, err, want)
			}
			if second == 0 {
				storetest.Must(t, replica().Pay(t.Context()))
			}
			time.Sleep(time.Second)
		}
	})
}
