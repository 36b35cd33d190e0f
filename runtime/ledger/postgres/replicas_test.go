package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
)

const someoneWaits = "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

// The test plays a collector that commits while the retry waits to insert.
func TestARetryThatMeetsTheCollectorIsStale(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"read%20committed", "repeatable%20read"} {
		l := open(t, newDatabase(t)+"&default_transaction_isolation="+isolation)
		for name, claim := range map[string]func(context.Context, ledger.Claim) (ledger.Record, error){
			"Claim": l.Claim,
			"Transact": func(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
				return l.Transact(ctx, c, storetest.Commit)
			},
		} {
			c := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
			collector, err := l.DB().Begin()
			storetest.Must(t, err)
			_, err = collector.Exec("UPDATE dogen_horizons SET horizon = (SELECT max(date) FROM dogen_records); DELETE FROM dogen_records")
			storetest.Must(t, err)
			var retry sync.WaitGroup
			retry.Go(func() {
				if record, err := claim(t.Context(), storetest.Retry(c)); err != nil || record.State != ledger.Stale {
					t.Errorf("%s under %s is %v (error: %v), want stale", name, isolation, record.State, err)
				}
			})
			storetest.Await(t, l.DB(), someoneWaits)
			storetest.Must(t, collector.Commit())
			retry.Wait()
		}
	}
}

func TestAnOpenTransactionOutlastsCollection(t *testing.T) {
	t.Parallel()
	dsn, retention := newDatabase(t)+"&default_transaction_isolation=serializable", ledger.Retention(time.Millisecond, time.Hour)
	a, b := open(t, dsn, retention), open(t, dsn, retention)
	c := storetest.NewClaim()
	end := storetest.Hold(t, a, c)
	newer := storetest.NewClaim()
	newer.Lease = 0
	storetest.Want(t, b, newer, ledger.Yours)
	storetest.Await(t, b.DB(), "SELECT count(*) = 0 FROM dogen_records")

	storetest.Want(t, b, storetest.Retry(c), ledger.Running)
	if record, err := b.Transact(t.Context(), storetest.Retry(c), storetest.Commit); err != nil || record.State != ledger.Running {
		t.Errorf("a duplicate on another replica is %v (error: %v), want running", record.State, err)
	}
	storetest.Must(t, end())
	storetest.Await(t, b.DB(), "SELECT count(*) = 0 FROM dogen_records")
	storetest.Want(t, b, storetest.Retry(c), ledger.Stale)
	storetest.Want(t, b, storetest.Retry(newer), ledger.Stale)
}

func TestABlockedWriteStallsNoOther(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t))
	c := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	operator, err := l.DB().Begin()
	storetest.Must(t, err)
	_, err = operator.Exec("SELECT FROM dogen_records FOR UPDATE")
	storetest.Must(t, err)
	finished := make(chan error)
	go func() { finished <- l.Finish(t.Context(), c, nil) }()
	storetest.Await(t, l.DB(), someoneWaits)
	storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	storetest.Must(t, operator.Rollback())
	storetest.Must(t, <-finished)
}

func TestTheWaitForAnObjectIsBounded(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	a, b := open(t, dsn), open(t, dsn)
	first, second, elsewhere := storetest.NewClaim(), storetest.NewClaim(), storetest.NewClaim()
	first.Object, second.Object, elsewhere.Object = ledger.Digest{1}, ledger.Digest{1}, ledger.Digest{2}
	end := storetest.Hold(t, a, first)
	storetest.Must(t, storetest.Hold(t, b, elsewhere)())
	if _, err := b.Transact(t.Context(), second, storetest.Commit); !errors.Is(err, ledger.ErrFull) {
		t.Errorf("got %v, want ErrFull", err)
	}
	storetest.Must(t, end())
	storetest.Must(t, storetest.Hold(t, b, storetest.Retry(second))())
}

// A link stops sending while its lock is held, which to the server is the same
// as a replica that is paused or cut off.
type link struct {
	net.Conn
	cut *sync.RWMutex
}

func (l link) Write(p []byte) (int, error) {
	l.cut.RLock()
	defer l.cut.RUnlock()
	return l.Conn.Write(p)
}

func TestASilentReplicaLosesItsTransactionAndASlowOneDoesNot(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	config, err := pgx.ParseConfig(dsn)
	storetest.Must(t, err)
	var cut sync.RWMutex
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return link{conn, &cut}, err
	}
	silent, other := openDB(t, storetest.Opened(t, stdlib.OpenDB(*config), nil)), open(t, dsn)
	slow := openDB(t, pool(t, dsn, 2))

	alive, lost := storetest.NewClaim(), storetest.NewClaim()
	alive.Lease, lost.Lease, lost.Object = 2*time.Second, 3*time.Second, ledger.Digest{1}
	endAlive, endLost := storetest.Hold(t, slow, alive), storetest.Hold(t, silent, lost)
	// This one must not take the connection that the slow replica renews through.
	queued := make(chan error)
	go func() {
		_, err := slow.Transact(t.Context(), storetest.NewClaim(), func(*sql.Tx) ledger.Verdict {
			time.Sleep(max(0, time.Until(lost.Stamp.Add(lost.Lease))))
			return ledger.Verdict{}
		})
		queued <- err
	}()

	cut.Lock()
	for record := (ledger.Record{}); record.State != ledger.Yours && err == nil; time.Sleep(20 * time.Millisecond) {
		record, err = other.Transact(t.Context(), storetest.Retry(lost), storetest.Commit)
	}
	cut.Unlock()
	storetest.Must(t, err)
	if endLost() == nil {
		t.Error("the silent replica committed after it was replaced")
	}
	storetest.Must(t, endAlive())
	if err := <-queued; err != nil && !errors.Is(err, ledger.ErrFull) {
		t.Error(err)
	}
}

func TestAMethodKeepsTheDatabasesSettings(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t)+"&default_transaction_isolation=serializable&lock_timeout=7s&synchronous_commit=remote_apply")
	// Transactions on different keys must not conflict through the ledger's tables.
	end := storetest.Hold(t, l, storetest.NewClaim())
	var got string
	_, err := l.Transact(t.Context(), storetest.NewClaim(), func(tx *sql.Tx) ledger.Verdict {
		storetest.Must(t, tx.QueryRow(`SELECT string_agg(current_setting(name), ' ')
			FROM unnest('{transaction_isolation,lock_timeout,synchronous_commit,enable_seqscan}'::text[]) AS name`).Scan(&got))
		return storetest.Commit(tx)
	})
	storetest.Must(t, errors.Join(err, end()))
	if want := "serializable 7s remote_apply on"; got != want {
		t.Errorf("the method saw %q, want %q", got, want)
	}
}
