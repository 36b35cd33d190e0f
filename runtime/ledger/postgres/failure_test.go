package postgres_test

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

func TestErrorsNameTheCauseAndNeverThePassword(t *testing.T) {
	t.Parallel()
	down := testserver.FreeAddr(t)
	for dsn, want := range map[string]string{
		"postgres://app:hunter2@" + down + "/shop":                                 "refused",
		"postgres://app:hunter2/x@" + down + "/shop%zz":                            "cannot parse the DSN",
		"postgres://app:%hunter2@" + down + "/shop":                                "cannot parse the DSN",
		"postgres://app@" + down + "/shop?password=hunter2&sslmode=wrong":          "sslmode is invalid",
		"host=127.0.0.1 password = hunter2 port=eighty":                            "invalid port",
		"host=127.0.0.1 password='it\\'s hunter2":                                  "cannot parse the DSN",
		strings.Replace(newDatabase(t), "/test", "/gone", 1) + "&password=hunter2": "does not exist",
	} {
		_, err := postgres.Open(t.Context(), dsn)
		if storetest.WantError(t, err, want); strings.Contains(err.Error(), "hu") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}

// The server would write an unsynced commit to its log only after ten seconds.
func TestAServerThatIsKilledOrDamaged(t *testing.T) {
	t.Parallel()
	server := testserver.StartPostgres(t, "synchronous_commit=off", "wal_writer_delay=10s")
	l := open(t, server.NewDatabase(t))
	for name, write := range map[string]func(ledger.Claim) ledger.State{
		"a lone claim": func(c ledger.Claim) ledger.State {
			storetest.Want(t, l, c, ledger.Yours)
			return ledger.Running
		},
		"a transaction": func(c ledger.Claim) ledger.State {
			storetest.Must(t, storetest.Hold(t, l, c)())
			return ledger.Finished
		},
	} {
		t.Log(name)
		c, refused := storetest.NewClaim(), storetest.NewClaim()
		state := write(c)
		server.Kill()
		_, err := l.Claim(t.Context(), refused)
		storetest.WantError(t, err, "refused")
		storetest.Must(t, server.Start())
		storetest.Want(t, l, storetest.Retry(c), state)
		storetest.Want(t, l, storetest.Retry(refused), ledger.Yours)
	}

	var file string
	storetest.Must(t, storetest.Hold(t, l, storetest.NewClaim())())
	storetest.Must(t, l.DB().QueryRow("SELECT current_setting('data_directory') || '/' || pg_relation_filepath('dogen_records_pkey')").Scan(&file))
	server.Stop()
	storetest.Must(t, os.WriteFile(file, bytes.Repeat([]byte{0xff}, 2*8192), 0o600))
	storetest.Must(t, server.Start())
	_, err := l.Claim(t.Context(), storetest.NewClaim())
	storetest.WantError(t, err, "invalid page")
	_, err = l.Transact(t.Context(), storetest.NewClaim(), storetest.Commit)
	storetest.WantError(t, err, "invalid page")
}

// A trigger stands in for a disk that has no room for one claim, and also sees
// the settings that each write is made under.
func TestAFullDiskFailsOnlyItsOwnWrite(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t)+"&synchronous_commit=off")
	storetest.Exec(t, l.DB(), `
		CREATE FUNCTION judge() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF NEW.chosen THEN RAISE disk_full USING MESSAGE = 'No space left on device'; END IF;
			ASSERT current_setting('synchronous_commit') = 'on', 'not durable';
			RETURN NULL;
		END $$;
		CREATE TRIGGER judge AFTER INSERT OR UPDATE OR DELETE ON dogen_records FOR EACH ROW EXECUTE FUNCTION judge()`)
	call := func(full bool) {
		c := storetest.NewClaim()
		c.Chosen = full
		_, err := l.Claim(t.Context(), c)
		if err == nil {
			err = errors.Join(l.Renew(t.Context(), c), l.Release(t.Context(), c))
		}
		named := errors.Is(err, ledger.ErrFull) && strings.Contains(err.Error(), "No space")
		if (err != nil) != full || named != full {
			t.Errorf("with a full disk %t, the call got %v", full, err)
		}
	}
	call(false)
	var wg sync.WaitGroup
	for i := range 60 {
		wg.Go(func() { call(i == 30) })
	}
	wg.Wait()
}

func TestALockedTable(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t))
	migration, err := l.DB().Begin()
	storetest.Must(t, err)
	_, err = migration.Exec("LOCK dogen_records")
	storetest.Must(t, err)
	c := storetest.NewClaim()
	_, err = l.Claim(t.Context(), c)
	storetest.WantError(t, err, "lock")
	storetest.Must(t, migration.Rollback())
	storetest.Want(t, l, c, ledger.Yours)
}

// A wrapper is a driver such as a tracing library puts around pgx's.
type wrapper struct{ unwraps bool }

type opaqueConn struct{ driver.Conn }

type tracedConn struct{ allOfConn }

type allOfConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
}

func (c tracedConn) Unwrap() driver.Conn { return c.allOfConn }

func (w wrapper) Open(dsn string) (driver.Conn, error) {
	conn, err := stdlib.GetDefaultDriver().Open(dsn)
	if err != nil || !w.unwraps {
		return opaqueConn{conn}, err
	}
	return tracedConn{conn.(allOfConn)}, nil
}

func init() {
	sql.Register("opaque", wrapper{})
	sql.Register("traced", wrapper{unwraps: true})
}

func TestOtherDrivers(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	db, err := sql.Open("opaque", dsn)
	_, err = postgres.OpenDB(t.Context(), storetest.Opened(t, db, err))
	storetest.WantError(t, err, "wrong driver", "opaqueConn", "pgx/v5/stdlib")

	db, err = sql.Open("traced", dsn)
	l, c := openDB(t, storetest.Opened(t, db, err)), storetest.NewClaim()
	storetest.Must(t, storetest.Hold(t, l, c)())
	storetest.Want(t, l, c, ledger.Finished)
}
