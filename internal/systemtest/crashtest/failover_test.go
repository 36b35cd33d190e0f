//go:build linux

package crashtest

import (
	"database/sql"
	"flag"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/testserver"
)

var failoverCount = flag.Int("failovers", 4, "how many times PostgreSQL fails over in TestFailovers")

// Each kind of standby gets half of the calls and of the failovers. Two replicas
// connect through PgBouncer, and one does not.
func TestFailovers(t *testing.T) {
	for name, synchronous := range map[string]bool{"synchronous": true, "asynchronous": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &cluster{synchronous: synchronous, primary: testserver.StartPostgres(t)}
			c.addr = testserver.Float(t, c.primary.Addr())
			c.pooled = testserver.StartPgBouncer(t, c.addr.Addr(), "postgres")
			var declared string
			if synchronous {
				declared = losslessSuffix // so that no raised horizon hides a lost record
			}
			c.rig = newRig(t, testserver.PostgresDSN(c.addr.Addr(), "postgres")+declared, 1)
			c.load, c.lossy = newLoad(*callCount/2), !synchronous
			for range 2 {
				c.replicas = append(c.replicas, startReplica(t, c.pooled+declared, c.effects))
			}
			c.addRoute(c.startNginx(), false)
			c.addStandby()

			var faults []func()
			for i := range *failoverCount / 2 {
				faults = append(faults, func() { c.failOver(i%2 == 0) })
			}
			c.drive(faults)
			c.judge()
		})
	}
}

// A cluster is a rig whose database is a primary and a standby behind one address.
type cluster struct {
	*rig
	synchronous      bool
	primary, standby *testserver.Postgres
	addr             *testserver.FloatingAddr
	pooled           string // the DSN through PgBouncer
}

func (c *cluster) addStandby() {
	c.standby = c.primary.Standby(c.t)
	c.primary.WaitForStandbys(c.t, c.synchronous)
	c.standby.CatchUp(c.t, c.primary)
}

// failOver kills a replica with the primary, so that replies are lost with records.
func (c *cluster) failOver(cutOffFirst bool) {
	if cutOffFirst {
		c.cutOffStandby()
		c.seen["failovers with the standby cut off first"]++
	}
	victim := c.anyReplica()
	victim.kill()
	c.primary.Remove()
	c.standby.Promote(c.t)
	c.primary = c.standby
	c.addr.MoveTo(c.primary.Addr())
	c.awaitPooler()
	victim.start()
	c.addStandby()
	c.seen["failovers"]++
}

// cutOffStandby returns once the primary has commits that the standby lacks.
func (c *cluster) cutOffStandby() {
	c.standby.Kill()
	if !c.synchronous {
		for enough := c.load.finished.Load() + callers; c.load.finished.Load() < enough && len(c.load.allowed) > 0; {
			time.Sleep(time.Millisecond)
		}
		return
	}
	// Cancelling a commit's wait makes it visible, and COMMIT then reports success.
	for range 10 {
		time.Sleep(lease / 5)
		c.primary.Exec(c.t, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	}
}

// awaitPooler waits until PgBouncer has found the new primary, since a replica that
// cannot open its ledger exits.
func (c *cluster) awaitPooler() {
	db, err := sql.Open("pgx", c.pooled)
	check(c.t, err)
	defer db.Close()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if _, err = db.Exec("SELECT 1"); err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("PgBouncer does not reach the new primary: %v", err)
		}
	}
}
