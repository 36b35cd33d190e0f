package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/dogen/dogen/internal/shared/failover"
	"github.com/dogen/dogen/runtime/ledger"
)

const (
	// Three replicas share each of these. It drops no record, and it fails over.
	synchronous storage = "store that shows a commit and then loses it"
	lagging     storage = "store that loses its last commits"

	lostRecord      limit = "limit: a new call with a chosen key that a failover lost"
	lostOutcome     limit = "limit: a retryable method whose outcome a failover lost"
	lostAndRepeated limit = "limit: a failover lost a record, and a proxy repeated the request"
	lostFastAndSlow limit = "limit: a failover lost a record, with a fast clock and a slow link"

	lostVisible      = "failover: a commit that was visible and not acknowledged is lost"
	lostAcknowledged = "failover: an acknowledged commit is lost"
	unconfirmed      = "failover: a row that was read cannot be confirmed"
	horizonsRaised   = "failover: the horizons are raised"
)

var failoverMustSee = []string{lostVisible, lostAcknowledged, unconfirmed, horizonsRaised}

// A cluster is a model of a primary and its standby. The ledgers on it use the
// [failover.Guard] that the PostgreSQL ledger does.
type cluster struct {
	*world
	data
	server failover.Server
	// standby is what the standby has while it is cut off, and otherwise nil.
	standby *data
	// unreplicated has the record of each commit since then.
	unreplicated []ledger.Digest
	keyOf        map[ledger.Digest]*key
	lostAt       map[*key]time.Time // the first time that an acknowledged commit was lost
}

// data is what a standby copies.
type data struct {
	rows     map[ledger.Digest]row
	horizon  time.Time
	noted    failover.Lineage
	position uint64
}

type row struct {
	fingerprint ledger.Digest
	owner       uint64
	leaseEnd    time.Time // zero for no lease
	outcome     []byte    // nil until it is finished
}

// startCluster gives one world in five a cluster in place of its storage.
func (w *world) startCluster() {
	if w.seed%5 != 0 {
		return
	}
	w.storage = []storage{lagging, synchronous}[w.seed%2]
	w.cluster = &cluster{
		world:  w,
		data:   data{rows: map[ledger.Digest]row{}},
		server: failover.Server{Token: "0", Lineage: failover.Lineage{System: "simulated", Timeline: 1}},
		keyOf:  map[ledger.Digest]*key{},
		lostAt: map[*key]time.Time{},
	}
	w.after(w.shortDelay(), w.cluster.injectFailovers)
}

func (c *cluster) injectFailovers() {
	for c.sleep(c.upTo(10 * time.Second)); !c.faultsStopped; c.sleep(c.upTo(10 * time.Second)) {
		copied := c.data
		copied.rows = maps.Clone(c.rows)
		c.standby = &copied
		c.note(nil, "the standby's absence starts")
		c.sleep(c.upTo(2 * lease))
		if c.rand.IntN(4) != 0 {
			c.failOver()
		}
		c.standby, c.unreplicated = nil, nil
	}
}

func (c *cluster) failOver() {
	c.note(nil, "a new primary starts")
	c.data, c.server.Token = *c.standby, strconv.FormatInt(time.Now().UnixNano(), 10)
	if c.storage == lagging && c.rand.IntN(4) == 0 {
		c.server.Lineage.Storage = c.server.Token // a dump was restored
	} else {
		c.server.Lineage.Timeline++
	}
	for _, p := range c.servers {
		p.markTroubled(0) // its renewals may be lost
	}
	for _, id := range c.unreplicated {
		k := c.keyOf[id]
		if k == nil {
			continue
		}
		if _, ok := c.rows[id]; ok {
			k.stranded = true // the commit may have been a release
		}
		if c.storage == synchronous {
			c.seen[lostVisible]++
			continue
		}
		c.seen[lostAcknowledged]++
		if _, ok := c.lostAt[k]; !ok {
			c.lostAt[k] = time.Now()
		}
	}
}

// commit ends a write that is visible already, whatever it returns.
func (c *cluster) commit(term *failover.Term, id ledger.Digest) error {
	c.position++
	if c.standby != nil {
		c.unreplicated = append(c.unreplicated, id)
		if c.storage == synchronous {
			return errStore
		}
	}
	term.Committed(c.position)
	return nil
}

func (c *cluster) Identify(context.Context) (failover.Server, error) {
	s := c.server
	s.Noted, s.Position = c.noted, c.position
	return s, nil
}

func (c *cluster) Adopt(_ context.Context, s failover.Server, raise bool) error {
	if c.noted = s.Lineage; raise {
		c.horizon = time.Now().Add(-time.Microsecond) // on a real clock, the next statement is later
	}
	return c.commit(&failover.Term{}, ledger.Digest{})
}

func (c *cluster) Confirm(_ context.Context, term *failover.Term) error {
	err := c.commit(term, ledger.Digest{})
	if err != nil {
		c.seen[unconfirmed]++
	}
	return err
}

// limitOn returns the limit that lets a key have both runs, if there is one.
func (c *cluster) limitOn(first, second *run) limit {
	lostAt, lost := c.lostAt[first.call.key]
	switch {
	case !lost:
		return ""
	case first.call.key.method.retryable:
		return lostOutcome
	case first.call != second.call:
		return lostRecord
	case slices.ContainsFunc(first.call.attempts, func(a *attempt) bool { return a.repeated }):
		return lostAndRepeated
	case fastAndSlowSince(lostAt, first, second), fastAndSlowSince(lostAt, second, first):
		return lostFastAndSlow
	}
	return ""
}

// A clusterLedger is one process's ledger on the cluster.
type clusterLedger struct {
	*cluster
	process *process
	guard   *failover.Guard
}

func (c *cluster) open(p *process) ledger.Ledger {
	// With the declaration, no raised horizon hides a run on a row that was not durable.
	return clusterLedger{c, p, failover.NewGuard(c, c.storage == synchronous, func(string) { c.seen[horizonsRaised]++ })}
}

// transact runs op, which says whether it wrote. If not, its answer came from rows.
func (l clusterLedger) transact(id ledger.Digest, op func(r row, found bool) (wrote bool)) error {
	err := l.guard.Read(context.Background(), func(term *failover.Term) (bool, error) {
		if term.Token != l.server.Token {
			return false, failover.ErrMoved
		}
		if r, found := l.rows[id]; !op(r, found) {
			return true, nil
		}
		return false, l.commit(term, id)
	})
	if errors.Is(err, errStore) {
		l.process.markTroubled(0)
	}
	return err
}

func (l clusterLedger) Claim(ctx context.Context, c ledger.Claim) (record ledger.Record, err error) {
	if a, ok := ctx.Value(arrivalKey{}).(*arrival); ok {
		l.keyOf[c.ID] = a.call.key
	}
	err = l.transact(c.ID, func(r row, found bool) bool {
		now := time.Now()
		record = ledger.Record{Fingerprint: r.fingerprint}
		switch {
		case !found && c.IsStale(now, l.horizon):
			record.State, record.Now = ledger.Stale, now
		case r.outcome != nil:
			record.State, record.Outcome = ledger.Finished, r.outcome
		case found && r.owner == c.Owner:
			record.State = ledger.Yours
		case found && r.leaseEnd.IsZero():
			record.State = ledger.Taken
		case r.leaseEnd.After(now):
			record.State = ledger.Running
		case found && (!c.TakeOver || r.fingerprint != c.Fingerprint):
			record.State = ledger.Abandoned
		default:
			r = row{fingerprint: c.Fingerprint, owner: c.Owner}
			if c.Lease != 0 {
				r.leaseEnd = now.Add(c.Lease)
			}
			l.rows[c.ID], record = r, ledger.Record{State: ledger.Yours, Fingerprint: c.Fingerprint}
			return true
		}
		return false
	})
	return record, err
}

// change applies edit to c's record if c owns it.
func (l clusterLedger) change(c ledger.Claim, edit func(*row) (owned bool)) error {
	var owned bool
	err := l.transact(c.ID, func(r row, found bool) bool {
		if owned = found && r.owner == c.Owner && edit(&r); owned {
			l.rows[c.ID] = r
		}
		return owned
	})
	if err == nil && !owned {
		return ledger.ErrNotOwner
	}
	return err
}

func (l clusterLedger) Renew(_ context.Context, c ledger.Claim) error {
	return l.change(c, func(r *row) bool {
		r.leaseEnd = time.Now().Add(c.Lease)
		return r.outcome == nil
	})
}

func (l clusterLedger) Finish(_ context.Context, c ledger.Claim, outcome []byte) error {
	return l.change(c, func(r *row) bool {
		if r.outcome == nil {
			r.outcome = append([]byte{}, outcome...)
		}
		return true
	})
}

func (l clusterLedger) Release(_ context.Context, c ledger.Claim) error {
	return l.transact(c.ID, func(r row, found bool) bool {
		owned := found && r.owner == c.Owner && r.outcome == nil
		if owned {
			delete(l.rows, c.ID)
		}
		return owned
	})
}
