package flow_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/flow"
)

func connect(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("pgx", dsn)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func execute(t *testing.T, db *sql.DB, statements string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statements)
	must(t, err)
}

// awkwardDatabase returns the DSNs, direct and through PgBouncer if pooled, of a new
// database whose defaults do not suit histories.
func awkwardDatabase(t *testing.T, pooled bool) (direct, dsn string) {
	server := testserver.SharedPostgres(t)
	direct = server.NewDatabase(t)
	config, err := pgconn.ParseConfig(direct)
	must(t, err)
	server.Exec(t, `ALTER DATABASE `+config.Database+` SET default_transaction_isolation = serializable`,
		`ALTER DATABASE `+config.Database+` SET synchronous_commit = off`)
	if !pooled {
		return direct, direct
	}
	return direct, testserver.StartPgBouncer(t, server.Addr(), config.Database, "default_pool_size = 3") + "&default_query_exec_mode=exec"
}

func TestReplicasShareADatabaseWithAwkwardDefaults(t *testing.T) {
	t.Parallel()
	for name, pooled := range map[string]bool{"direct": false, "PgBouncer": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			direct, dsn := awkwardDatabase(t, pooled)
			r := rigOn(t, dsn)
			errs := make([]error, 4)
			var wg sync.WaitGroup
			for i := range errs {
				wg.Go(func() {
					var e *flow.Engine
					if e, errs[i] = flow.OpenPostgres(r.ctx, dsn); errs[i] == nil {
						errs[i] = e.Close()
					}
				})
			}
			wg.Wait()
			must(t, errors.Join(errs...))

			// This refuses a record that is written under the database's own defaults.
			execute(t, connect(t, direct), `ALTER TABLE dogen_flow.operation_outputs ADD CHECK (
				current_setting('transaction_isolation') = 'read committed' AND current_setting('synchronous_commit') = 'on'
				AND current_setting('idle_in_transaction_session_timeout') = '1min')`)
			r.launch(r.charge)
			for i := range 20 {
				must(t, r.orchestrator.Start(r.ctx, fmt.Sprint(i), ""))
			}
			for i := range 20 {
				_, err := r.orchestrator.Await(r.ctx, fmt.Sprint(i))
				must(t, err)
			}
			must(t, r.engine.Close())

			// A run that is taken over, signalled, listed and deleted meets the rest of the SQL.
			wait := func(ctx context.Context, _ string) (string, error) { return flow.Wait[string](ctx, "go") }
			r.options = []flow.Option{shortLease}
			r.start(wait)
			must(t, r.engine.Close())
			r.launch(wait, flow.Process("b"))
			r.eventually("the takeover", func() bool {
				return len(r.runs(flow.Filter{Status: flow.Running, Orchestrator: "test", Process: "b"})) == 1
			})
			front := r.open()
			must(t, front.Signal(r.ctx, "run", "go", "on"))
			r.wantResult("on")
			must(t, r.engine.HandOver(r.ctx))
			r.launch(wait, flow.Retention(time.Second))
			r.eventually("the deletion", func() bool { return len(r.runs(flow.Filter{Limit: 1})) == 0 })
			must(t, errors.Join(r.engine.Close(), front.Close()))

			other := connect(t, dsn)
			for range 3 { // each transaction holds one of the pooler's connections
				tx, err := other.BeginTx(r.ctx, nil)
				must(t, err)
				defer tx.Rollback() //nolint:errcheck // it wrote nothing
				var seen string
				must(t, tx.QueryRowContext(r.ctx, `SELECT concat_ws(' ', current_setting('transaction_isolation'), current_setting('synchronous_commit'),
					current_setting('idle_in_transaction_session_timeout'), (SELECT count(*) FROM pg_listening_channels()))`).Scan(&seen))
				if seen != "serializable off 0 0" {
					t.Errorf("another client's session has %q", seen)
				}
			}
		})
	}
}

func TestEveryQueryModeWritesReadableRows(t *testing.T) {
	t.Parallel()
	dsn := testserver.SharedPostgres(t).NewDatabase(t)
	for _, mode := range []string{"exec", "simple_protocol"} {
		r := rigOn(t, dsn+"&default_query_exec_mode="+mode)
		r.inject(r.holdReply)
		r.launch(r.charge)
		execute(t, connect(t, dsn), `ALTER TABLE dogen_flow.workflow_status DISABLE TRIGGER dogen_mend_roles`)
		must(t, r.orchestrator.Start(r.ctx, "run", "in"))
		r.awaitReached()
		must(t, r.engine.Stop(r.ctx, "run"))
		r.mend(r.charge)
		r.wantResult("receipt ada")
		must(t, errors.Join(r.engine.Delete(r.ctx, "run"), r.engine.Close()))
	}
}

func TestRowsWrittenInHexadecimalAreMended(t *testing.T) {
	t.Parallel()
	r := rigOn(t, testserver.SharedPostgres(t).NewDatabase(t))
	r.inject(r.holdReply)
	r.interrupt(r.charge)
	db := connect(t, r.where)
	execute(t, db, `DROP TABLE dogen_flow.dogen_leases; DROP FUNCTION dogen_flow.dogen_mend_roles CASCADE;
		UPDATE dogen_flow.workflow_status SET authenticated_roles = 'null'::bytea::text`)
	r.deploy(r.charge)
	r.wantResult("receipt ada")
	execute(t, db, `INSERT INTO dogen_flow.workflow_status (workflow_uuid, name, status, authenticated_roles)
		VALUES ('later', 'test', 'SUCCESS', 'null'::bytea::text)`)
	if runs := r.runs(flow.Filter{}); len(runs) != 2 {
		t.Errorf("got the runs %+v, want two", runs)
	}
}

func TestARunWhoseClaimGotNoReplyIsRequeued(t *testing.T) {
	t.Parallel()
	l, dsn := newLink(t)
	r := rigOn(t, dsn)
	r.launch(r.charge, flow.StartOnly())
	must(t, r.orchestrator.Start(r.ctx, "run", "in"))
	l.loseClaim.Store(true)
	r.launch(r.charge, flow.Lease(2*time.Second))
	r.wantResult("receipt ada")
	if l.loseClaim.Load() {
		t.Error("no reply was lost")
	}
	r.eventually("a line in the log", func() bool { return strings.Contains(r.logged(), "had claimed and was not executing") })
}

// A trigger stands in for PgBouncer, which gives this code when its pool is busy or its server is down.
func TestAPoolersErrorDoesNotStopARun(t *testing.T) {
	t.Parallel()
	dsn := testserver.SharedPostgres(t).NewDatabase(t)
	r := rigOn(t, dsn)
	r.launch(r.charge, flow.Lease(2*time.Second))
	execute(t, connect(t, dsn), `CREATE SEQUENCE writes;
		CREATE FUNCTION busy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('writes') = 3 THEN RAISE 'query_wait_timeout' USING ERRCODE = '08P01'; END IF; RETURN NEW; END $$;
		CREATE TRIGGER busy BEFORE INSERT ON dogen_flow.operation_outputs FOR EACH ROW EXECUTE FUNCTION busy()`)
	must(t, r.orchestrator.Start(r.ctx, "run", "in"))
	r.wantResult("receipt ada")
	r.wantEffects("charge ada")
	if !strings.Contains(r.logged(), "query_wait_timeout") {
		t.Errorf("the log lacks the cause:\n%s", r.logged())
	}
}

// The test is not parallel, because it reads the stacks of the whole process.
func TestARunThatChangedHandsLeavesNothingPolling(t *testing.T) {
	r := rigOn(t, newFile(t))
	var executions atomic.Int32
	r.start(func(ctx context.Context, _ string) (string, error) {
		executions.Add(1)
		return "", flow.Sleep(ctx, time.Hour)
	})
	r.eventually("an execution", func() bool { return executions.Load() == 1 })
	_, err := r.engine.TakeOver(r.ctx, "default")
	must(t, err)
	stacks := make([]byte, 1<<20)
	r.eventually("the first execution to end", func() bool {
		return executions.Load() == 2 && strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "created by github.com/dbos-inc/dbos-transact-golang/dbos.(*dbosContext).executeWorkflow") == 1
	})
}
