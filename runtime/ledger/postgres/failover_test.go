package postgres_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

// Each operation is made while the standby is away, and its wait for the standby is
// cancelled once. Its write is then visible. It must go on to wait again, and so must
// a repetition, which writes nothing to the record.
func TestNothingIsAcknowledgedBeforeTheStandbyHasIt(t *testing.T) {
	t.Parallel()
	primary := testserver.StartPostgres(t)
	dsn := primary.DSN("postgres") + "&synchronous_commit=local&client_min_messages=error"
	l := openDB(t, pool(t, dsn, 4))
	claim := func(c ledger.Claim) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := l.Claim(ctx, c)
			return err
		}
	}
	held := func(lease time.Duration) ledger.Claim {
		c := storetest.NewClaim()
		c.Lease = lease
		return storetest.Want(t, l, c, ledger.Yours)
	}
	toFinish, toRelease, takeOver := held(time.Hour), held(time.Hour), storetest.Retry(held(time.Microsecond))
	takeOver.TakeOver, takeOver.Lease = true, time.Hour
	fresh, transacted := storetest.NewClaim(), storetest.NewClaim()
	fresh.Lease = 0

	primary.WaitForStandbys(t, true) // and there is none
	const waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	for _, step := range []struct {
		name string
		op   func(context.Context) error
	}{
		{"a claim", claim(fresh)},
		{"the same claim again", claim(fresh)},
		{"its duplicate", claim(storetest.Retry(fresh))},
		{"a takeover", claim(takeOver)},
		{"a finish", func(ctx context.Context) error { return l.Finish(ctx, toFinish, nil) }},
		{"its replay", claim(storetest.Retry(toFinish))},
		{"a release", func(ctx context.Context) error { return l.Release(ctx, toRelease) }},
		{"a transaction", func(ctx context.Context) error {
			_, err := l.Transact(ctx, transacted, storetest.Commit)
			return err
		}},
		{"its replay", func(ctx context.Context) error {
			_, err := l.Transact(ctx, storetest.Retry(transacted), storetest.Commit)
			return err
		}},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error, 1)
		go func() { done <- step.op(ctx) }()
		// The ledger's clean-up may wait too, so the waits are cancelled several times.
		for range 3 {
			primary.Exec(t, "SELECT pg_sleep(0.05)", "SELECT pg_cancel_backend(pid) "+waiting)
		}
		cancel()
		if err := <-done; err == nil {
			t.Errorf("%s was acknowledged", step.name)
		}
		primary.Exec(t, "SELECT pg_cancel_backend(pid) "+waiting)
	}
	primary.WaitForStandbys(t, false)
	storetest.Want(t, l, fresh, ledger.Yours)
}

func TestAWarningAtCommitIsNoFailure(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t))
	storetest.Exec(t, l.DB(), `CREATE TABLE orders (id integer);
		CREATE FUNCTION grumble() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE WARNING 'late'; RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER grumble AFTER INSERT ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION grumble()`)
	_, err := l.Transact(t.Context(), storetest.NewClaim(), func(tx *sql.Tx) ledger.Verdict {
		_, err := tx.Exec("INSERT INTO orders VALUES (1)")
		storetest.Must(t, err)
		return storetest.Commit(tx)
	})
	storetest.Must(t, err)
}

// Each schema holds a ledger that meets the promoted standby in another way.
func TestFailoverToALaggingStandby(t *testing.T) {
	t.Parallel()
	primary := testserver.StartPostgres(t)
	addr := testserver.Float(t, primary.Addr())
	database := testserver.PostgresDSN(addr.Addr(), "postgres")
	running, transacting, reopened, declared := newSchema(t, database), newSchema(t, database), newSchema(t, database), newSchema(t, database)
	unmigrated, _ := ledgerOfAnEarlierRelease(t, database)
	ledgers := map[string]*postgres.Ledger{}
	for _, dsn := range []string{running, transacting, reopened, declared, unmigrated} {
		ledgers[dsn] = open(t, dsn)
	}
	kept := storetest.Want(t, ledgers[running], storetest.NewClaim(), ledger.Yours)
	standby := primary.Standby(t)
	_, err := postgres.Open(t.Context(), standby.DSN("postgres"))
	storetest.WantError(t, err, "read only")
	_, err = postgres.OpenDB(t.Context(), pool(t, strings.Replace(running, addr.Addr(), standby.Addr(), 1), 2))
	storetest.WantError(t, err, "read-only")

	standby.Kill()
	lost := storetest.NewClaim()
	for _, l := range ledgers {
		storetest.Want(t, l, lost, ledger.Yours)
	}
	for _, dsn := range []string{reopened, declared, unmigrated} {
		storetest.Must(t, ledgers[dsn].Close())
	}
	primary.Kill()

	// The address moves before the promotion, and the ledger must not stay stuck.
	storetest.Must(t, standby.Start())
	addr.MoveTo(standby.Addr())
	if _, err := ledgers[running].Claim(t.Context(), storetest.Retry(kept)); err == nil {
		t.Error("a standby answered a claim")
	}
	standby.Promote(t)

	retry := storetest.Retry(lost)
	storetest.Want(t, ledgers[running], retry, ledger.Stale)
	storetest.Want(t, ledgers[running], storetest.Retry(kept), ledger.Running)
	storetest.Want(t, ledgers[running], storetest.NewClaim(), ledger.Yours)
	if record, err := ledgers[transacting].Transact(t.Context(), retry, storetest.Commit); err != nil || record.State != ledger.Stale {
		t.Errorf("the transaction is %v (error: %v), want stale", record.State, err)
	}
	storetest.Want(t, open(t, reopened), retry, ledger.Stale)
	storetest.Want(t, open(t, unmigrated), retry, ledger.Stale)
	storetest.Want(t, open(t, declared, postgres.LosslessFailover()), retry, ledger.Yours)

	later := storetest.NewClaim()
	storetest.Want(t, open(t, reopened), later, ledger.Yours) // the horizons go up only once
}

func TestFilesRestoredOnTheSameTimeline(t *testing.T) {
	t.Parallel()
	primary := testserver.StartPostgres(t, "autovacuum=off") // whose commits could make up for the one that is lost
	addr := testserver.Float(t, primary.Addr())
	l := open(t, testserver.PostgresDSN(addr.Addr(), "postgres"), postgres.LosslessFailover())
	restored := primary.Restored(t)
	lost := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	primary.Kill()
	addr.MoveTo(restored.Addr())
	storetest.Want(t, l, storetest.Retry(lost), ledger.Stale)
}

func TestADumpRestoredInPlace(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t))
	lost := storetest.Want(t, l, storetest.NewClaim(), ledger.Yours)
	storetest.Exec(t, l.DB(), "TRUNCATE dogen_records")
	storetest.Want(t, l, storetest.Retry(lost), ledger.Stale)
}

// The old primary stays up and read-only, so nothing breaks the pool's connections.
func TestConnectionsLeaveAServerThatIsReadOnly(t *testing.T) {
	t.Parallel()
	primary := testserver.StartPostgres(t)
	addr := testserver.Float(t, primary.Addr())
	l := openDB(t, pool(t, testserver.PostgresDSN(addr.Addr(), "postgres"), 4))
	standby := primary.Standby(t)
	primary.Exec(t, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
	primary.Await(t, "SELECT current_setting('transaction_read_only')::boolean")
	_, err := l.Claim(t.Context(), storetest.NewClaim())
	storetest.WantError(t, err, "read-only")

	standby.Promote(t)
	addr.MoveTo(standby.Addr())
	storetest.Must(t, l.Release(t.Context(), storetest.NewClaim()))
	storetest.Must(t, storetest.Hold(t, l, storetest.NewClaim())())
}

// ledgerOfAnEarlierRelease returns two DSNs of a ledger that has none of the additions:
// that of a role which may not create them, and the owner's.
func ledgerOfAnEarlierRelease(t *testing.T, database string) (app, owner string) {
	t.Helper()
	owner, role := newSchema(t, database), "app_"+strings.ToLower(rand.Text())
	_, schema, _ := strings.Cut(owner, "search_path=")
	storetest.Exec(t, pool(t, owner, 1), strings.TrimSuffix(postgres.Schema(), postgres.Migration())+
		"CREATE ROLE "+role+" LOGIN; GRANT USAGE ON SCHEMA "+schema+" TO "+role+
		"; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA "+schema+" TO "+role)
	return owner + "&user=" + role, owner
}

func TestAdditionsAreCreatedWhereTheRoleMay(t *testing.T) {
	t.Parallel()
	app, owner := ledgerOfAnEarlierRelease(t, newDatabase(t))
	admin := pool(t, owner, 1)
	storetest.Exec(t, admin, "REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC") // as some hosts do
	early := storetest.NewClaim()
	storetest.Want(t, open(t, app), early, ledger.Yours)
	storetest.Await(t, admin, "SELECT to_regclass('dogen_lineage') IS NULL")

	storetest.Want(t, open(t, owner), storetest.Retry(early), ledger.Running)
	storetest.Await(t, admin, "SELECT count(*) = 1 FROM dogen_lineage")
	storetest.Exec(t, admin, postgres.Migration())
	storetest.Want(t, open(t, app), storetest.NewClaim(), ledger.Yours) // it was granted nothing new
}

// Each operation closes the connection on which it finds the new server, and the pool
// hands that connection to the next one that waits.
func TestACrowdMeetsANewServer(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	l, admin := openDB(t, pool(t, dsn, 4)), pool(t, dsn, 1)
	storetest.Exec(t, admin, "TRUNCATE dogen_records")
	var crowd sync.WaitGroup
	for i := range 64 {
		crowd.Go(func() {
			c := storetest.NewClaim()
			c.Stamp = time.Time{}
			claim := func() (ledger.Record, error) { return l.Claim(t.Context(), c) }
			if i%8 == 0 {
				claim = func() (ledger.Record, error) { return l.Transact(t.Context(), c, storetest.Commit) }
			}
			// On a slow machine, the end of the line may time out.
			if record, err := claim(); errors.Is(err, driver.ErrBadConn) || err == nil && record.State != ledger.Yours {
				t.Errorf("the claim is %v (error: %v), want it granted", record.State, err)
			}
		})
	}
	crowd.Wait()
}
