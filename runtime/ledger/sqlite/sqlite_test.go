package sqlite_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/ledgertest"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "ledger.db") }

func open(t testing.TB, path string, opts ...ledger.Option) *sqlite.Ledger {
	t.Helper()
	l, err := sqlite.Open(t.Context(), path, opts...)
	return storetest.Opened(t, l, err)
}

func openDB(t testing.TB, db *sql.DB, opts ...ledger.Option) *sqlite.Ledger {
	t.Helper()
	l, err := sqlite.OpenDB(t.Context(), db, opts...)
	return storetest.Opened(t, l, err)
}

// usersDB is a pool with none of the settings that the ledger wants.
func usersDB(t testing.TB, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(OFF)")
	storetest.Opened(t, db, err).SetMaxOpenConns(1)
	return db
}

// The second replica stands for another process, with a pool of the user's own.
func TestConformance(t *testing.T) {
	t.Parallel()
	ledgertest.Run(t, func(t *testing.T, config ledgertest.Config) []ledger.Ledger {
		path, retention := tempPath(t), ledger.Retention(config.Random, config.Chosen)
		return []ledger.Ledger{open(t, path, retention), openDB(t, usersDB(t, path), retention)}
	})
}

func TestShared(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) storetest.Database {
		path := tempPath(t)
		db := usersDB(t, path)
		return storetest.Database{
			DB:     db,
			Open:   func(opts ...ledger.Option) (storetest.Ledger, error) { return sqlite.Open(t.Context(), path, opts...) },
			OpenDB: func(opts ...ledger.Option) (storetest.Ledger, error) { return sqlite.OpenDB(t.Context(), db, opts...) },
		}
	})
}

func TestSchemaByHand(t *testing.T) {
	t.Parallel()
	early := storetest.NewClaim()
	early.Age = time.Second
	db := usersDB(t, tempPath(t))
	storetest.Exec(t, db, sqlite.Schema())
	l := openDB(t, db)
	storetest.Want(t, l, early, ledger.Stale)
	fresh := storetest.NewClaim()
	fresh.Stamp = fresh.Stamp.Add(time.Millisecond) // SQLite rounds its clock
	storetest.Want(t, l, fresh, ledger.Yours)
}

func TestOddPaths(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	names := []string{"a b.db", "100%25.db", "a#b&c=d.db", "täglich 帳簿.db", "it's;.db"}
	if runtime.GOOS != "windows" {
		names = append(names, "what?mode=memory", "file:x.db", `back\slash`, "line\nbreak")
	}
	for _, name := range names {
		l := open(t, name)
		c := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
		storetest.Want(t, openDB(t, l.DB()), storetest.Retry(c), ledger.Running)
		_, err := os.Stat(filepath.Join(dir, name))
		storetest.Must(t, err)
	}
}

func TestFixture(t *testing.T) {
	t.Parallel()
	current := fmt.Sprintf("testdata/format%d.db", sqlstore.Format)
	if _, err := os.Stat(current); err != nil {
		if !*storetest.WriteFixtures {
			t.Fatalf("%v; run this test with -write-fixture", err)
		}
		l := open(t, current, ledger.Retention(time.Millisecond, storetest.Ages))
		storetest.WriteFixture(t, l)
		storetest.Must(t, l.Close())
	}
	for format := 1; format <= sqlstore.Format; format++ {
		data, err := os.ReadFile(fmt.Sprintf("testdata/format%d.db", format))
		storetest.Must(t, err)
		path := tempPath(t)
		storetest.Must(t, os.WriteFile(path, data, 0o600))
		storetest.CheckFixture(t, open(t, path, ledger.Retention(storetest.Ages, storetest.Ages)))
	}
}
