package storetest

import (
	"database/sql"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// A Ledger is any of the SQL ledgers.
type Ledger interface {
	ledger.Transactor
	io.Closer
	DB() *sql.DB
}

// A Database is an empty database of any kind.
type Database struct {
	// DB is a pool of the user's own.
	DB *sql.DB
	// Open and OpenDB are the store's two ways in.
	Open, OpenDB func(...ledger.Option) (Ledger, error)
}

func (d Database) open(t *testing.T, opts ...ledger.Option) Ledger {
	t.Helper()
	l, err := d.Open(opts...)
	return Opened(t, l, err)
}

// Run runs the tests that are the same for every SQL store.
func Run(t *testing.T, newDatabase func(*testing.T) Database) {
	for name, test := range map[string]func(*testing.T, Database){
		"ReplicasStartAtOnce":           replicasStartAtOnce,
		"CloseLeavesTheUsersPoolOpen":   closeAndReopen,
		"DamagedOrNewerTablesAreKept":   refusesToOpen,
		"BadRetentionIsRefused":         badRetention,
		"ABacklogIsCollected":           backlog,
		"TheHorizonOutlastsAWrongClock": clockStepsBack,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newDatabase(t))
		})
	}
}

func replicasStartAtOnce(t *testing.T, d Database) {
	var wg sync.WaitGroup
	replicas, errs := make([]Ledger, 8), make([]error, 8)
	for i := range replicas {
		wg.Go(func() { replicas[i], errs[i] = d.Open() })
	}
	wg.Wait()
	c, state := NewClaim(), ledger.Yours
	for i, l := range replicas {
		Want(t, Opened(t, l, errs[i]), Retry(c), state)
		state = ledger.Running
	}
}

func closeAndReopen(t *testing.T, d Database) {
	early := NewClaim()
	l, err := d.OpenDB()
	Want(t, Opened(t, l, err), early, ledger.Stale)
	c, unsent := Want(t, l, NewClaim(), ledger.Yours), NewClaim()
	Must(t, l.Close())
	Must(t, d.DB.Ping())
	_, err = l.Claim(t.Context(), unsent)
	WantError(t, err, "closed")
	_, err = l.Transact(t.Context(), unsent, Commit)
	WantError(t, err, "closed")

	l = d.open(t)
	Want(t, l, Retry(c), ledger.Running)
	Want(t, l, Retry(unsent), ledger.Yours) // opening did not move the horizon
}

func refusesToOpen(t *testing.T, d Database) {
	l := d.open(t)
	c := Want(t, l, NewClaim(), ledger.Yours)
	Must(t, l.Close())
	for _, test := range []struct{ damage, repair, want string }{
		{"UPDATE dogen_format SET version = 2", "UPDATE dogen_format SET version = 1", "format 2, which is newer than format 1; upgrade dogen"},
		{"DELETE FROM dogen_format", "INSERT INTO dogen_format VALUES (1)", "corrupt: dogen_format is empty"},
		{"ALTER TABLE dogen_format RENAME TO lost", "ALTER TABLE lost RENAME TO dogen_format", "already exists"},
		{"ALTER TABLE dogen_records RENAME TO lost", "ALTER TABLE lost RENAME TO dogen_records", "dogen_records"},
		{"ALTER TABLE dogen_records RENAME COLUMN lease TO lost", "ALTER TABLE dogen_records RENAME COLUMN lost TO lease", "lease"},
		{"DELETE FROM dogen_horizons WHERE chosen", "INSERT INTO dogen_horizons VALUES (true, 0)", "corrupt: dogen_horizons has 1 rows"},
	} {
		Exec(t, d.DB, test.damage)
		for _, open := range []func(...ledger.Option) (Ledger, error){d.Open, d.OpenDB} {
			_, err := open()
			WantError(t, err, test.want)
		}
		Exec(t, d.DB, test.repair)
	}
	Want(t, d.open(t), Retry(c), ledger.Running)
}

func badRetention(t *testing.T, d Database) {
	_, err := d.Open(ledger.Retention(0, -time.Hour))
	WantError(t, err, "random keys", "chosen keys")
}

func backlog(t *testing.T, d Database) {
	l := d.open(t, ledger.Retention(time.Hour, 20*time.Millisecond))
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			for range 50 {
				if _, err := l.Claim(t.Context(), NewClaim()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	Exec(t, l.DB(), "UPDATE dogen_records SET chosen = true, lease = NULL")
	Await(t, l.DB(), "SELECT count(*) = 0 FROM dogen_records")
}

// clockStepsBack gives the tables the dates that a clock an hour fast leaves.
func clockStepsBack(t *testing.T, d Database) {
	l := d.open(t, ledger.Retention(20*time.Millisecond, time.Hour))
	Exec(t, l.DB(), "UPDATE dogen_horizons SET horizon = horizon + 3600000000")
	unstamped := NewClaim()
	unstamped.Stamp, unstamped.Lease = time.Time{}, 0
	Want(t, l, unstamped, ledger.Yours)
	Await(t, l.DB(), "SELECT count(*) = 0 FROM dogen_records")
	Want(t, l, NewClaim(), ledger.Stale)
}
