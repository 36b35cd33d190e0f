package mysql_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/mysql"
)

func openBank(t *testing.T) *mysql.Ledger {
	l := open(t, newDatabase(t))
	storetest.Exec(t, l.DB(), "CREATE TABLE accounts (id integer PRIMARY KEY, n integer NOT NULL)")
	storetest.Exec(t, l.DB(), "INSERT INTO accounts VALUES (0, 0), (1, 0)")
	return l
}

func wantTotal(t *testing.T, l *mysql.Ledger, want int) {
	t.Helper()
	var got int
	if storetest.Must(t, l.DB().QueryRow("SELECT sum(n) FROM accounts FOR UPDATE").Scan(&got)); got != want {
		t.Errorf("%d writes were committed, want %d", got, want)
	}
}

const add = "UPDATE accounts SET n = n + 1 WHERE id = ?"

func TestADeadlockIsAConflictEvenIfTheMethodCarriesOn(t *testing.T) {
	t.Parallel()
	for _, ignored := range []bool{false, true} {
		l, claims := openBank(t), [2]ledger.Claim{storetest.NewClaim(), storetest.NewClaim()}
		var errs [2]error
		var locked, done sync.WaitGroup
		locked.Add(2)
		for i, c := range claims {
			done.Go(func() {
				_, errs[i] = l.Transact(t.Context(), c, func(tx *sql.Tx) ledger.Verdict {
					_, _ = tx.Exec(add, i)
					locked.Done()
					locked.Wait()
					if _, err := tx.Exec(add, 1-i); err != nil && !ignored {
						return ledger.Verdict{Err: err}
					}
					_, _ = tx.Exec(add, i)
					return storetest.Commit(tx)
				})
			})
		}
		done.Wait()
		wantTotal(t, l, 3)
		loser := 0
		if errs[0] == nil {
			loser = 1
		}
		if errs[1-loser] != nil || !errors.Is(errs[loser], ledger.ErrConflict) {
			t.Fatalf("with the deadlock ignored %t, got %v, want one success and one conflict", ignored, errs)
		}
		storetest.Want(t, l, storetest.Retry(claims[loser]), ledger.Yours)
	}
}

func TestAnImplicitCommitLeavesTheKeyTaken(t *testing.T) {
	t.Parallel()
	l := openBank(t)
	for i, statement := range []string{"CREATE TABLE other (n integer)", "TRUNCATE other", "START TRANSACTION", "LOCK TABLES accounts WRITE"} {
		c := storetest.NewClaim()
		_, err := l.Transact(t.Context(), c, func(tx *sql.Tx) ledger.Verdict {
			_, _ = tx.Exec(add, 0)
			_, _ = tx.Exec(statement)
			_, _ = tx.Exec(add, 0)
			return ledger.Verdict{Record: i%2 == 0, KeepWrites: true}
		})
		if err == nil || errors.Is(err, ledger.ErrRolledBack) {
			t.Errorf("after %s got %v, want an error that leaves the outcome open", statement, err)
		}
		wantTotal(t, l, i+1)
		storetest.Must(t, l.Release(t.Context(), c))
		storetest.Want(t, l, storetest.Retry(c), ledger.Taken)
	}
}

func TestAMethodGetsItsIsolationLevel(t *testing.T) {
	t.Parallel()
	l := openBank(t)
	for level, want := range map[sql.IsolationLevel]int{sql.LevelReadCommitted: 1, sql.LevelRepeatableRead: 0, sql.LevelDefault: 0} {
		c := storetest.NewClaim()
		c.Isolation = level
		_, err := l.Transact(t.Context(), c, func(tx *sql.Tx) ledger.Verdict {
			var before, after int
			err := tx.QueryRow("SELECT sum(n) FROM accounts").Scan(&before)
			_, beside := l.DB().Exec(add, 0)
			if err := errors.Join(err, beside, tx.QueryRow("SELECT sum(n) FROM accounts").Scan(&after)); err != nil || after-before != want {
				t.Errorf("at %v the method saw %d later commits (error: %v), want %d", level, after-before, err, want)
			}
			return storetest.Commit(tx)
		})
		storetest.Must(t, err)
	}
}

func TestAMethodThatIgnoresItsDeadlineKeepsNoLock(t *testing.T) {
	t.Parallel()
	l := openBank(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := l.Transact(ctx, storetest.NewClaim(), func(tx *sql.Tx) ledger.Verdict {
		_, _ = tx.Exec(add, 0)
		cancel()
		wantTotal(t, l, 0) // waits for the row's lock
		return storetest.Commit(tx)
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

// darkConn drops one statement.
type darkConn struct{ net.Conn }

func (c darkConn) Write(b []byte) (int, error) {
	if bytes.Contains(b, []byte("lost on the way")) {
		return len(b), nil
	}
	return c.Conn.Write(b)
}

func TestATransactionWhoseLineGoesDarkIsEnded(t *testing.T) {
	t.Parallel()
	config, err := driver.ParseDSN(newDatabase(t))
	storetest.Must(t, err)
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return darkConn{conn}, err
	}
	connector, err := driver.NewConnector(config)
	l, err := mysql.OpenDB(t.Context(), storetest.Opened(t, sql.OpenDB(connector), err))
	c := storetest.NewClaim()
	c.Lease = time.Second
	_, err = storetest.Opened(t, l, err).Transact(t.Context(), c, func(tx *sql.Tx) ledger.Verdict {
		_, err := tx.Exec("DO 'lost on the way'") // returns when the server hangs up
		return ledger.Verdict{Err: err}
	})
	if err == nil {
		t.Error("the transaction ended without an error")
	}
}
