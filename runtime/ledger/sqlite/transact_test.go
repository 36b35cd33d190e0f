package sqlite_test

import (
	"context"
	"database/sql"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
)

func TestAMethodCannotUseItsOwnFile(t *testing.T) {
	t.Parallel()
	fakeclock.Test(t, func(t *testing.T) {
		path := tempPath(t)
		l, second := open(t, path), open(t, path)
		c := unstamped()
		c.Lease = time.Second // the method outlasts it
		end := storetest.Hold(t, l, c)
		wantOverloaded(t, l, unstamped())
		wantOverloaded(t, second, unstamped())
		_, err := l.Claim(t.Context(), unstamped())
		storetest.WantError(t, err, "a transactional method cannot call a dispatcher")
		storetest.Must(t, end())
		storetest.Want(t, second, storetest.Retry(c), ledger.Finished)
	})
}

func TestARenewalWaitsForOneTransactionAtMost(t *testing.T) {
	t.Parallel()
	fakeclock.Test(t, func(t *testing.T) {
		l := open(t, tempPath(t))
		c := storetest.Want(t, l, unstamped(), ledger.Yours)
		var wg sync.WaitGroup
		defer wg.Wait()
		for range 4 {
			wg.Go(func() {
				if _, err := l.Transact(t.Context(), unstamped(), func(tx *sql.Tx) ledger.Verdict {
					time.Sleep(time.Second)
					return storetest.Commit(tx)
				}); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		start := time.Now()
		storetest.Must(t, l.Renew(t.Context(), c))
		if took := time.Since(start); took != time.Second {
			t.Errorf("the renewal took %v, want one transaction's time", took)
		}
	})
}

func TestAMethodPastItsDeadlineHoldsUpNobody(t *testing.T) {
	t.Parallel()
	l := open(t, tempPath(t))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := l.Transact(ctx, storetest.NewClaim(), func(tx *sql.Tx) ledger.Verdict {
		cancel()
		storetest.Must(t, storetest.Hold(t, l, storetest.NewClaim())())
		return storetest.Commit(tx)
	})
	storetest.WantError(t, err, "context canceled")
}

func TestWritesAfterSQLiteRolledBackDoNotCommit(t *testing.T) {
	t.Parallel()
	l := open(t, tempPath(t))
	storetest.Exec(t, l.DB(), "CREATE TABLE paid (n NOT NULL ON CONFLICT ROLLBACK)")
	c := storetest.NewClaim()
	_, err := l.Transact(t.Context(), c, func(tx *sql.Tx) ledger.Verdict {
		_, _ = tx.Exec("INSERT INTO paid VALUES (NULL)")
		_, _ = tx.Exec("INSERT INTO paid VALUES (1)")
		return storetest.Commit(tx)
	})
	storetest.WantError(t, err, "ended inside the method")
	storetest.Exec(t, l.DB(), "INSERT INTO paid VALUES (2)") // the connection commits again
	storetest.Await(t, l.DB(), "SELECT sum(n) = 2 FROM paid")
	storetest.Want(t, l, storetest.Retry(c), ledger.Yours)
}

func TestATransactionIsSyncedWhateverThePoolSays(t *testing.T) {
	t.Parallel()
	db := usersDB(t, tempPath(t))
	const query = "SELECT synchronous FROM pragma_synchronous"
	var during, after int
	_, err := openDB(t, db).Transact(t.Context(), unstamped(), func(tx *sql.Tx) ledger.Verdict {
		storetest.Must(t, tx.QueryRow(query).Scan(&during))
		return storetest.Commit(tx)
	})
	storetest.Must(t, err)
	storetest.Must(t, db.QueryRow(query).Scan(&after))
	if during != 3 || after != 0 {
		t.Errorf("synchronous was %d and then %d, want EXTRA (3) and then the pool's OFF (0)", during, after)
	}
}
