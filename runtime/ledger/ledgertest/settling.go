package ledgertest

import (
	"crypto/rand"
	"database/sql"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// A server settles a call with ordinary claims. These checks hold a store to the
// parts of the contract that settling rests on.
var settleChecks = []check{
	{"Fences", fences},
	{"FencesRaceClaims", func(s *suite) {
		s.start(long, long)
		fencesRace(s, func(i int, c ledger.Claim) (ledger.Record, error) { return s.replica(i).Claim(s.ctx(), c) })
	}},
	transactCheck("FencesRace", long, func(s *suite) {
		fencesRace(s, func(i int, c ledger.Claim) (ledger.Record, error) {
			return s.transactor(i).Transact(s.ctx(), c, func(*sql.Tx) ledger.Verdict { return commit("paid") })
		})
	}),
	{"Resolving", resolving},
	{"Inspector", inspector},
}

// fenceFor returns the claim that settles c's call.
func fenceFor(c ledger.Claim) ledger.Claim {
	c.Lease, c.TakeOver, c.Label = 0, false, ""
	copy(c.Fingerprint[:], ledger.FencePrefix)
	return another(c)
}

func fences(s *suite) {
	s.start(long, long)
	call := newClaim(long)
	call.TakeOver = true
	fence := s.create(fenceFor(call))
	for _, stamp := range []time.Time{{}, ancient, s.now(), s.now().Add(long)} {
		call.Stamp = stamp
		if got := s.want("a claim on a fenced key", call, ledger.Taken); got.Fingerprint != fence.Fingerprint {
			s.Fatalf("a claim on a fenced key is told the fingerprint %x, want the fence's, %x", got.Fingerprint, fence.Fingerprint)
		}
	}
	s.ok("Release", s.next().Release(s.ctx(), call))
	s.want("a fence, after a refused claim was released,", probe(call), ledger.Taken)

	running := s.create(newClaim(long))
	s.want("a fence for a running call", fenceFor(running), ledger.Running)
	s.ok("Finish", s.next().Finish(s.ctx(), running, []byte("paid")))
	s.wantOutcome("a fence for a finished call", fenceFor(running), []byte("paid"))

	forgotten := newClaim(0)
	s.want("a fence for a call older than the store", fenceFor(probe(forgotten)), ledger.Stale)
	s.want("the key of a stale fence", forgotten, ledger.Yours)
}

// fencesRace has a call and its fence arrive together. Exactly one may be granted.
func fencesRace(s *suite, arrive func(replica int, c ledger.Claim) (ledger.Record, error)) {
	for i := range 25 {
		var granted atomic.Int32
		count := func(record ledger.Record, err error) {
			if err != nil {
				s.Errorf("a claim in a race: %v", err)
			} else if record.State == ledger.Yours {
				granted.Add(1)
			}
		}
		call := newClaim(long)
		var wg sync.WaitGroup
		wg.Go(func() { count(arrive(i, call)) })
		wg.Go(func() { count(s.replica(i+1).Claim(s.ctx(), fenceFor(call))) })
		wg.Wait()
		// Each may have seen only the other's lock.
		count(s.replica(i).Claim(s.ctx(), fenceFor(call)))
		if n := granted.Load(); n != 1 {
			s.Fatalf("of a call and its fences, %d were granted, want 1", n)
		}
	}
}

// resolving does what an operator does: it takes a record over with a stamp that
// could never create one, and finishes it.
func resolving(s *suite) {
	s.start(long, long)
	resolve := func(c ledger.Claim) ledger.Claim {
		c = probe(c)
		c.Lease, c.TakeOver = long, true
		return c
	}
	s.want("resolving no record", resolve(newClaim(0)), ledger.Stale)
	s.want("resolving a live call", resolve(s.create(newClaim(long))), ledger.Running)

	call := s.create(newClaim(brief))
	s.await("a record whose lease is not renewed", call, ledger.Abandoned)
	operator := resolve(call)
	s.want("resolving an abandoned call", operator, ledger.Yours)
	s.ok("Finish", s.next().Finish(s.ctx(), operator, []byte("found")))
	s.wantNotOwner("the Finish of an owner that woke", s.next().Finish(s.ctx(), call, []byte("late")))
	s.wantOutcome("a resolved call", another(call), []byte("found"))
}

func inspector(s *suite) {
	s.start(long, long)
	if _, ok := s.replicas[0].(ledger.Inspector); !ok {
		s.Skip("the ledger is not an Inspector")
	}
	next := func() ledger.Inspector { return s.next().(ledger.Inspector) }
	status, err := next().Status(s.ctx())
	s.ok("Status", err)
	if !status.Oldest.IsZero() || status.RandomHorizon.Before(ancient) || status.ChosenHorizon.Before(ancient) || status.Now.Before(status.ChosenHorizon) {
		s.Fatalf("an empty store's status is %+v", status)
	}

	labelled := func(lease time.Duration) ledger.Claim {
		c := newClaim(lease)
		c.Label, c.Chosen = rand.Text()+strings.Repeat(`'"\%`, 1000), lease == brief
		return s.create(c)
	}
	abandoned := labelled(brief)
	s.await("a record whose lease is not renewed", abandoned, ledger.Abandoned)
	running, finished, taken := labelled(long), labelled(long), s.create(newClaim(0))
	s.ok("Finish", s.next().Finish(s.ctx(), finished, []byte("paid")))
	s.create(fenceFor(newClaim(0)))
	leasedFence := fenceFor(newClaim(0))
	leasedFence.Lease = long
	s.create(leasedFence)

	wantEntry := func(e ledger.Entry, c ledger.Claim, state ledger.State, label, outcome string) {
		s.Helper()
		if e.ID != c.ID || e.Fingerprint != c.Fingerprint || e.Chosen != c.Chosen || e.State != state || e.Label != label ||
			string(e.Outcome) != outcome || e.Date.Before(status.Now) || e.Now.Before(e.Date) {
			s.Fatalf("the entry of a record that is %v, with the label %.30q, is %.30v", state, label, e)
		}
	}
	lookup := func(c ledger.Claim) ledger.Entry {
		e, err := next().Lookup(s.ctx(), c.ID)
		s.ok("Lookup", err)
		return e
	}
	wantEntry(lookup(running), running, ledger.Running, running.Label, "")
	wantEntry(lookup(finished), finished, ledger.Finished, "", "paid")
	wantEntry(lookup(taken), taken, ledger.Taken, "", "")
	if e := lookup(newClaim(0)); e.State != 0 {
		s.Fatalf("the entry of no record is %v", e.State)
	}
	for limit, want := range map[int]int{1: 1, 10: 2} {
		entries, err := next().Leased(s.ctx(), limit)
		s.ok("Leased", err)
		if len(entries) != want {
			s.Fatalf("Leased with a limit of %d returned %d entries, want %d", limit, len(entries), want)
		}
		wantEntry(entries[0], abandoned, ledger.Abandoned, abandoned.Label, "")
	}

	after, err := next().Status(s.ctx())
	s.ok("Status", err)
	want := map[ledger.State]int{ledger.Running: 1, ledger.Abandoned: 1, ledger.Finished: 1, ledger.Taken: 1}
	if !maps.Equal(after.Counts, want) || after.Fences != 2 || !after.Oldest.Equal(lookup(abandoned).Date) {
		s.Fatalf("the status is %+v, want one record in each state, two fences, and the date of the first", after)
	}
}
