package postgres_test

import (
	"database/sql"
	"testing"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/sqlstore/storetest"
	"github.com/dogen/dogen/internal/testserver"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/ledgertest"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testserver.Run(m)) }

func newDatabase(t testing.TB) string {
	t.Helper()
	return testserver.SharedPostgres(t).NewDatabase(t)
}

func open(t testing.TB, dsn string, opts ...ledger.Option) *postgres.Ledger {
	t.Helper()
	l, err := postgres.Open(t.Context(), dsn, opts...)
	return storetest.Opened(t, l, err)
}

func openDB(t testing.TB, db *sql.DB, opts ...ledger.Option) *postgres.Ledger {
	t.Helper()
	l, err := postgres.OpenDB(t.Context(), db, opts...)
	return storetest.Opened(t, l, err)
}

func pool(t testing.TB, dsn string, size int) *sql.DB {
	t.Helper()
	db, err := sql.Open("pgx", dsn)
	storetest.Opened(t, db, err).SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

func TestConformance(t *testing.T) {
	t.Parallel()
	ledgertest.Run(t, func(t *testing.T, config ledgertest.Config) []ledger.Ledger {
		dsn, retention := newDatabase(t), ledger.Retention(config.Random, config.Chosen)
		return []ledger.Ledger{open(t, dsn, retention), open(t, dsn, retention)}
	})
}

// The second replica prepares no statements, as behind an old PgBouncer.
func TestConformanceOnSmallSerializablePools(t *testing.T) {
	t.Parallel()
	ledgertest.Run(t, func(t *testing.T, config ledgertest.Config) []ledger.Ledger {
		dsn := newDatabase(t) + "&default_transaction_isolation=serializable&synchronous_commit=off"
		retention := ledger.Retention(config.Random, config.Chosen)
		return []ledger.Ledger{
			openDB(t, pool(t, dsn, 1), retention),
			openDB(t, pool(t, dsn+"&default_query_exec_mode=exec", 2), retention),
		}
	})
}
