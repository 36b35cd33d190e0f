package postgres_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/ledgertest"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testserver.Run(m)) }

func newDatabase(t testing.TB) string {
	t.Helper()
	return testserver.SharedPostgres(t).NewDatabase(t)
}

// newSchema is much quicker than newDatabase, and shows that ledgers which share
// a database leave each other alone.
func newSchema(t testing.TB, database string) string {
	t.Helper()
	schema, db := "s"+strings.ToLower(rand.Text()), pool(t, database, 1)
	storetest.Exec(t, db, "CREATE SCHEMA "+schema)
	return database + "&search_path=" + schema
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
	database := newDatabase(t)
	ledgertest.Run(t, func(t *testing.T, config ledgertest.Config) []ledger.Ledger {
		dsn, retention := newSchema(t, database), ledger.Retention(config.Random, config.Chosen)
		return []ledger.Ledger{open(t, dsn, retention), open(t, dsn, retention)}
	})
}

// The second replica prepares no statements, as behind an old PgBouncer.
func TestConformanceOnSmallSerializablePools(t *testing.T) {
	t.Parallel()
	database := newDatabase(t)
	ledgertest.Run(t, func(t *testing.T, config ledgertest.Config) []ledger.Ledger {
		dsn := newSchema(t, database) + "&default_transaction_isolation=serializable&synchronous_commit=off"
		retention := ledger.Retention(config.Random, config.Chosen)
		return []ledger.Ledger{
			openDB(t, pool(t, dsn, 1), retention),
			openDB(t, pool(t, dsn+"&default_query_exec_mode=exec", 2), retention),
		}
	})
}

func TestShared(t *testing.T) {
	t.Parallel()
	database := newDatabase(t)
	storetest.Run(t, func(t *testing.T) storetest.Database {
		dsn := newSchema(t, database) + "&default_transaction_isolation=serializable"
		db := pool(t, dsn, 1)
		return storetest.Database{
			DB:   db,
			Open: func(opts ...ledger.Option) (storetest.Ledger, error) { return postgres.Open(t.Context(), dsn, opts...) },
			OpenDB: func(opts ...ledger.Option) (storetest.Ledger, error) {
				return postgres.OpenDB(t.Context(), db, opts...)
			},
		}
	})
}

func TestSchemaByHandForARoleThatCannotCreate(t *testing.T) {
	t.Parallel()
	dsn, role := newDatabase(t), "app_"+strings.ToLower(rand.Text())
	admin := pool(t, dsn, 1)
	storetest.Exec(t, admin, "CREATE ROLE "+role+" LOGIN; CREATE SCHEMA shop; GRANT USAGE ON SCHEMA shop TO "+role)
	dsn += "&search_path=shop&user=" + role
	_, err := postgres.Open(t.Context(), dsn)
	storetest.WantError(t, err, "permission denied", "postgres.Schema")

	storetest.Exec(t, admin, "SET search_path = shop;"+postgres.Schema()+"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA shop TO "+role)
	l := open(t, dsn, ledger.Retention(time.Millisecond, time.Hour))
	c := storetest.NewClaim()
	c.Object = ledger.Digest{1}
	storetest.Must(t, storetest.Hold(t, l, c)())
	storetest.Exec(t, admin, "UPDATE dogen_objects SET used = used - interval '1 hour'; INSERT INTO dogen_transactions VALUES (1, now())")
	storetest.Await(t, admin, "SELECT NOT EXISTS (SELECT FROM dogen_records UNION SELECT FROM dogen_objects UNION SELECT FROM dogen_transactions)")
}

func TestFixture(t *testing.T) {
	t.Parallel()
	current := fmt.Sprintf("testdata/format%d.sql", sqlstore.Format)
	if _, err := os.Stat(current); err != nil {
		if !*storetest.WriteFixtures {
			t.Fatalf("%v; run this test with -write-fixture", err)
		}
		dsn := newDatabase(t)
		storetest.WriteFixture(t, open(t, dsn, ledger.Retention(time.Millisecond, storetest.Ages)))
		dump, err := exec.Command(testserver.Program(t, "pg_dump"), "--inserts", "--no-owner", dsn).Output()
		storetest.Must(t, err)
		// Blank lines, comments, psql's commands, and settings that depend on the version.
		dump = regexp.MustCompile(`(?m)^((--|\\|SET |SELECT ).*)?\n`).ReplaceAll(dump, nil)
		storetest.Must(t, os.WriteFile(current, dump, 0o644))
	}
	for format := 1; format <= sqlstore.Format; format++ {
		dump, err := os.ReadFile(fmt.Sprintf("testdata/format%d.sql", format))
		storetest.Must(t, err)
		db := pool(t, newDatabase(t), 2)
		storetest.Exec(t, db, string(dump))
		storetest.CheckFixture(t, openDB(t, db, ledger.Retention(storetest.Ages, storetest.Ages)))
	}
}
