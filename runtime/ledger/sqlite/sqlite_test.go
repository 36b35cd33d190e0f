package sqlite_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/sqlstore/storetest"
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
