package ledgertest

import (
	"crypto/rand"
	"math"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

var claimChecks = []check{
	{"Duplicates", duplicates},
	{"Outcomes", outcomes},
	{"Release", release},
	{"Leases", leases},
	{"TakeOver", takeOver},
	{"Tokens", tokens},
}

func duplicates(s *suite) {
	s.start(long, long)
	for lease, state := range map[time.Duration]ledger.State{0: ledger.Taken, long: ledger.Running} {
		first := s.create(newClaim(lease))
		s.want("a claim repeated by its owner", first, ledger.Yours)

		second := another(first)
		second.Fingerprint, second.TakeOver, second.Chosen = digest(), true, true
		if got := s.want("a duplicate with other arguments", second, state).Fingerprint; got != first.Fingerprint {
			s.Fatalf("a duplicate sees the fingerprint %x, want the first claim's, %x", got, first.Fingerprint)
		}
		second.Fingerprint = first.Fingerprint
		s.want("a duplicate that would take over", second, state)
		s.want("a duplicate with an old stamp", probe(first), state)

		first.Stamp, first.Lease = ancient, long-lease
		s.want("a claim repeated with an old stamp", first, ledger.Yours)
		s.want("a duplicate after the owner asked for another lease", second, state)
	}
}

func outcomes(s *suite) {
	s.start(long, long)
	large := make([]byte, 1<<20)
	rand.Read(large)
	for _, outcome := range [][]byte{nil, {}, {0}, []byte("'; --\xff\\x00\r\n"), large} {
		c := s.create(newClaim(long))
		s.wantNotOwner("Finish by a stranger", s.next().Finish(s.ctx(), another(c), []byte("wrong")))
		buffer := append(outcome[:0:0], outcome...)
		s.ok("Finish", s.next().Finish(s.ctx(), c, buffer))
		clear(buffer)
		s.wantOutcome("a finished record", another(c), outcome)

		s.ok("a second Finish", s.next().Finish(s.ctx(), c, []byte("second")))
		s.ok("Release of a finished record", s.next().Release(s.ctx(), c))
		s.wantNotOwner("Renew of a finished record", s.next().Renew(s.ctx(), c))
		s.wantNotOwner("Finish of a finished record by a stranger", s.next().Finish(s.ctx(), another(c), nil))
		s.wantOutcome("a finished record that its owner tried to change", c, outcome)
	}
	s.wantNotOwner("Finish with no record", s.next().Finish(s.ctx(), newClaim(long), nil))
	s.wantNotOwner("Renew with no record", s.next().Renew(s.ctx(), newClaim(long)))
}

func release(s *suite) {
	s.start(long, long)
	s.ok("Release with no record", s.next().Release(s.ctx(), newClaim(0)))
	for lease, state := range map[time.Duration]ledger.State{0: ledger.Taken, long: ledger.Running} {
		first := newClaim(lease)
		first.Stamp = s.now().Add(time.Microsecond)
		s.create(first)
		s.ok("Release by a stranger", s.next().Release(s.ctx(), another(first)))
		s.want("a record that a stranger released", another(first), state)

		s.ok("Release", s.next().Release(s.ctx(), first))
		s.wantNotOwner("Finish after Release", s.next().Finish(s.ctx(), first, nil))
		s.want("a retry after Release", another(first), ledger.Yours)
		s.ok("a second Release", s.next().Release(s.ctx(), first))
		s.want("a record that its last owner released late", another(first), state)
	}
}

func leases(s *suite) {
	s.start(long, long)
	c := s.create(newClaim(brief))
	s.await("a record that is not renewed", c, ledger.Abandoned)
	c.Lease = long
	s.wantNotOwner("Renew by a stranger", s.next().Renew(s.ctx(), another(c)))
	s.want("a lapsed claim repeated by its owner", c, ledger.Yours)
	s.want("a record that nobody renewed", another(c), ledger.Abandoned)

	s.ok("Renew of a lapsed lease", s.next().Renew(s.ctx(), c))
	s.want("a renewed record", another(c), ledger.Running)
	c.Lease = brief
	s.ok("Renew", s.next().Renew(s.ctx(), c))
	s.await("a record that was renewed briefly", c, ledger.Abandoned)

	s.ok("Finish after the lease lapsed", s.next().Finish(s.ctx(), c, []byte("late")))
	c.TakeOver = true
	s.wantOutcome("a record that was finished late", another(c), []byte("late"))
}

func takeOver(s *suite) {
	s.start(long, long)
	old := s.create(newClaim(brief))
	s.await("a record that is not renewed", old, ledger.Abandoned)

	heir := another(old)
	heir.Lease, heir.TakeOver, heir.Fingerprint = long, true, digest()
	s.want("a takeover with other arguments", heir, ledger.Abandoned)
	heir.Fingerprint = old.Fingerprint
	s.want("a takeover", heir, ledger.Yours)
	s.want("a second takeover", another(heir), ledger.Running)

	s.want("a claim by the replaced owner", old, ledger.Running)
	s.wantNotOwner("Renew by the replaced owner", s.next().Renew(s.ctx(), old))
	s.wantNotOwner("Finish by the replaced owner", s.next().Finish(s.ctx(), old, []byte("old")))
	s.ok("Release by the replaced owner", s.next().Release(s.ctx(), old))
	s.ok("Finish by the new owner", s.next().Finish(s.ctx(), heir, []byte("new")))
	s.wantOutcome("a record that was taken over", old, []byte("new"))
}

// tokens finds a store that keeps less than the whole of an ID or an owner.
func tokens(s *suite) {
	s.start(long, long)
	s.create(ledger.Claim{})
	for i := range len(ledger.Digest{}) {
		c := newClaim(0)
		c.ID = ledger.Digest{}
		c.ID[i] = 0x80
		s.create(c)
	}
	for _, owner := range []uint64{0, math.MaxInt64, math.MaxUint64} {
		c := newClaim(0)
		c.Owner = owner
		s.want("a claim repeated by its owner", s.create(c), ledger.Yours)
		for _, bit := range []uint64{1, 1 << 63} {
			c.Owner = owner ^ bit
			s.want("a claim whose owner differs in one bit", c, ledger.Taken)
		}
	}
}
