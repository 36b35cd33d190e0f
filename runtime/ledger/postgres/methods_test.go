package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

func pgxPool(t testing.TB, dsn string, size int) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), fmt.Sprint(dsn, "&pool_max_conns=", size))
	storetest.Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func openPool(t testing.TB, pool *pgxpool.Pool) *postgres.Ledger {
	t.Helper()
	l, err := postgres.OpenPool(t.Context(), pool)
	return storetest.Opened(t, l, err)
}

func execIn(ctx context.Context, query string) error {
	_, err := ledger.Tx(ctx).ExecContext(ctx, query)
	return err
}

func TestEndings(t *testing.T) {
	t.Parallel()
	l := openPool(t, pgxPool(t, newDatabase(t), 4))
	storetest.Endings(t, l, l.DB())
}

func TestARefusedCommitIsInNoDoubt(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t))
	storetest.Exec(t, l.DB(), "CREATE TABLE seats (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	storetest.RefusedCommit(t, l, "INSERT INTO seats VALUES (1), (1)", "seats_n_key")

	err := storetest.Serve(l, func(ctx context.Context) error {
		_ = execIn(ctx, "SELECT 1/0")
		return nil
	}).Pay(t.Context())
	if storetest.WantError(t, err, "rolled back", "aborted"); errors.Is(err, do.ErrOutcomeUnknown) {
		t.Errorf("a method that ignored a failed statement is in doubt: %v", err)
	}
}

func TestAMethodChoosesItsIsolation(t *testing.T) {
	t.Parallel()
	var level string
	bank := storetest.Serve(open(t, newDatabase(t)), func(ctx context.Context) error {
		return ledger.Tx(ctx).QueryRowContext(ctx, "SHOW transaction_isolation").Scan(&level)
	})
	for want, call := range map[string]func(context.Context) error{"read committed": bank.Pay, "serializable": bank.Audit} {
		if err := call(t.Context()); level != want || err != nil {
			t.Errorf("the method ran under %q (error: %v), want %q", level, err, want)
		}
	}
}

// Two calls each make one statement, wait for the other to have done so, and make a second.
func TestAConflictIsRetried(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t)+"&deadlock_timeout=20ms")
	const read, first, second = "SELECT sum(n) FROM pair", "UPDATE pair SET n = n + 1 WHERE id = 1", "UPDATE pair SET n = n + 1 WHERE id = 2"
	for _, c := range []struct {
		name       string
		statements [2][2]string
		sum        int
		wrap       error
	}{
		{"a lost update", [2][2]string{{read, first}, {read, first}}, 2, nil},
		{"one inside a declared error", [2][2]string{{read, first}, {read, first}}, 2, storetest.ErrDeclined},
		{"a deadlock", [2][2]string{{first, second}, {second, first}}, 4, nil},
		{"a write skew, found at the commit", [2][2]string{{read + ";" + first, "SELECT"}, {read + ";" + second, "SELECT"}}, 2, nil},
	} {
		storetest.Exec(t, l.DB(), "DROP TABLE IF EXISTS pair; CREATE TABLE pair AS SELECT id, 0 AS n FROM generate_series(1, 2) AS id")
		var both sync.WaitGroup
		var runs, commits atomic.Int64
		both.Add(2)
		err := storetest.AtOnce(2, func(i int) error {
			meet := sync.OnceFunc(func() { both.Done(); both.Wait() })
			return storetest.Serve(l, func(ctx context.Context) error {
				runs.Add(1)
				ledger.AfterCommit(ctx, func(context.Context) { commits.Add(1) })
				err := execIn(ctx, c.statements[i][0])
				if meet(); err == nil {
					_, err = postgres.Tx(ctx).Exec(ctx, c.statements[i][1])
				}
				if err != nil {
					return errors.Join(c.wrap, err)
				}
				return nil
			}).Audit(t.Context())
		})
		if sum := storetest.Count(t, l.DB(), read); err != nil || sum != c.sum || runs.Load() < 3 || commits.Load() != 2 {
			t.Errorf("%s: the sum is %d after %d runs and %d commits (error: %v), want %d", c.name, sum, runs.Load(), commits.Load(), err, c.sum)
		}
	}
}

func TestAConflictIsRetriedOnlyWithinThePolicy(t *testing.T) {
	t.Parallel()
	runs := 0
	err := storetest.Serve(open(t, newDatabase(t)), func(ctx context.Context) error {
		runs++
		return execIn(ctx, "DO $$ BEGIN RAISE serialization_failure; END $$")
	}).Pay(t.Context())
	if storetest.WantError(t, err, "conflict", "40001"); runs != 5 || !errors.Is(err, do.ErrNotRun) {
		t.Errorf("got %v after %d runs, want ErrNotRun after 5", err, runs)
	}
}

// useAllOfPgx adds the rows 1 to 6 to the table things.
func useAllOfPgx(ctx context.Context) error {
	tx := postgres.Tx(ctx)
	_, copied := tx.CopyFrom(ctx, pgx.Identifier{"things"}, []string{"n"}, pgx.CopyFromRows([][]any{{1}, {2}}))
	var b pgx.Batch
	b.Queue("INSERT INTO things VALUES ($1)", 3)
	b.Queue("INSERT INTO things VALUES ($1) RETURNING n", 4).QueryRow(func(r pgx.Row) error { return r.Scan(new(int)) })
	batched := tx.SendBatch(ctx, &b).Close()
	insert := func(n int, then error) error {
		return pgx.BeginFunc(ctx, tx, func(savepoint pgx.Tx) error {
			_, err := savepoint.Exec(ctx, "INSERT INTO things VALUES ($1)", n)
			return errors.Join(err, then)
		})
	}
	if err := insert(100, io.EOF); !errors.Is(err, io.EOF) || tx.Commit(ctx) == nil || tx.Rollback(ctx) == nil {
		return fmt.Errorf("the savepoint gave %v, or the method could end its transaction", err) //nolint:errorlint // may be nil
	}
	if err := errors.Join(copied, batched, insert(5, nil), execIn(ctx, "INSERT INTO things SELECT max(n) + 1 FROM things")); err != nil {
		return err
	}
	rows, _ := tx.Query(ctx, "SELECT n FROM things ORDER BY n")
	if got, err := pgx.CollectRows(rows, pgx.RowTo[int]); fmt.Sprint(got) != "[1 2 3 4 5 6]" {
		return errors.Join(err, fmt.Errorf("the method sees %v", got))
	}
	objects := tx.LargeObjects()
	_, err := objects.Create(ctx, 0)
	return err
}

func TestPgxRunsInTheCallsTransaction(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	for _, l := range []*postgres.Ledger{open(t, dsn), openPool(t, pgxPool(t, dsn, 4))} {
		storetest.Exec(t, l.DB(), "DROP TABLE IF EXISTS things; CREATE TABLE things (n int); SELECT lo_unlink(oid) FROM pg_largeobject_metadata")
		for want, end := range []error{storetest.ErrDeclined, nil} {
			var kept pgx.Tx
			err := storetest.Serve(l, func(ctx context.Context) error {
				kept = postgres.Tx(ctx)
				if err := useAllOfPgx(ctx); err != nil {
					return err
				}
				return end
			}).Pay(t.Context())
			if n := storetest.Count(t, l.DB(), "SELECT count(*) + (SELECT count(*) FROM pg_largeobject_metadata) FROM things"); !errors.Is(err, end) || n != 7*want {
				t.Errorf("got %v and %d rows, want %v and %d", err, n, end, 7*want)
			}
			objects := kept.LargeObjects()
			_, late := objects.Create(t.Context(), 0)
			if err := kept.QueryRow(t.Context(), "SELECT 1").Scan(new(int)); !errors.Is(err, pgx.ErrTxClosed) || !errors.Is(late, pgx.ErrTxClosed) {
				t.Errorf("after the call, its transaction gave %v and %v", err, late)
			}
		}
	}
	if postgres.Tx(t.Context()) != nil {
		t.Error("there is a transaction outside a method")
	}
}

func TestNoStatementCommitsAloneAfterARollback(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t))
	var late error
	_ = storetest.Serve(l, func(ctx context.Context) error {
		tx := postgres.Tx(ctx)
		err := ledger.Tx(ctx).Rollback()
		_, late = tx.Exec(ctx, "CREATE TABLE alone ()")
		return err
	}).Pay(t.Context())
	if !errors.Is(late, pgx.ErrTxClosed) {
		t.Errorf("got %v, want ErrTxClosed", late)
	}
}
