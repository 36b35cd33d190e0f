package mysql_test

import (
	"database/sql"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/ledgertest"
	"github.com/dogen/dogen/runtime/ledger/mysql"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testserver.Run(m)) }

func newDatabase(t testing.TB) string {
	t.Helper()
	return testserver.SharedMySQL(t).NewDatabase(t)
}

func open(t testing.TB, dsn string, opts ...ledger.Option) *mysql.Ledger {
	t.Helper()
	l, err := mysql.Open(t.Context(), dsn, opts...)
	return storetest.Opened(t, l, err)
}

func pool(t testing.TB, dsn string, size int) *sql.DB {
	t.Helper()
	db, err := sql.Open("mysql", dsn)
	storetest.Opened(t, db, err).SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

// The second replica is on a small pool of the user's, with settings of the user's.
func TestConformance(t *testing.T) {
	t.Parallel()
	isolation := "&transaction_isolation="
	if testserver.SharedMySQL(t).MariaDB {
		isolation = "&tx_isolation="
	}
	ledgertest.Run(t, func(t *testing.T, config ledgertest.Config) []ledger.Ledger {
		dsn, retention := newDatabase(t), ledger.Retention(config.Random, config.Chosen)
		db := pool(t, dsn+isolation+"'SERIALIZABLE'&clientFoundRows=true&interpolateParams=true&sql_mode='ANSI,NO_BACKSLASH_ESCAPES'", 2)
		second, err := mysql.OpenDB(t.Context(), db, retention)
		return []ledger.Ledger{open(t, dsn, retention), storetest.Opened(t, second, err)}
	})
}

func TestShared(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) storetest.Database {
		dsn := newDatabase(t)
		db := pool(t, dsn, 1)
		return storetest.Database{
			DB:     db,
			Open:   func(opts ...ledger.Option) (storetest.Ledger, error) { return mysql.Open(t.Context(), dsn, opts...) },
			OpenDB: func(opts ...ledger.Option) (storetest.Ledger, error) { return mysql.OpenDB(t.Context(), db, opts...) },
		}
	})
}

func TestSchemaByHandForAUserThatCannotCreate(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	admin := pool(t, dsn+"&multiStatements=true", 1)
	storetest.Exec(t, admin, "CREATE USER IF NOT EXISTS app@'127.0.0.1' IDENTIFIED BY 'p@ss/word'; GRANT SELECT, INSERT, UPDATE, DELETE ON * TO app@'127.0.0.1'")
	url := strings.NewReplacer("root@tcp(", "mysql://app:p%40ss%2Fword@", ")", "").Replace(dsn)
	_, err := mysql.Open(t.Context(), url)
	storetest.WantError(t, err, "denied", "mysql.Schema")
	_, err = mysql.OpenExisting(t.Context(), dsn)
	storetest.WantError(t, err, "not a dogen ledger")

	storetest.Exec(t, admin, mysql.Schema()+"INSERT INTO dogen_transactions VALUES (1, 0)")
	l := open(t, url, ledger.Retention(time.Millisecond, time.Hour))
	storetest.Must(t, storetest.Hold(t, l, storetest.NewClaim())())
	storetest.Await(t, admin, "SELECT NOT EXISTS (SELECT 1 FROM dogen_records UNION SELECT 1 FROM dogen_transactions)")
}

// The file stands for users' data, so it must never be written anew.
func TestFormat1(t *testing.T) {
	t.Parallel()
	dump, err := os.ReadFile("testdata/format1.sql")
	storetest.Must(t, err)
	dsn := newDatabase(t)
	storetest.Exec(t, pool(t, dsn+"&multiStatements=true", 1), string(dump))
	storetest.CheckFixture(t, open(t, dsn, ledger.Retention(storetest.Ages, storetest.Ages)))
}
