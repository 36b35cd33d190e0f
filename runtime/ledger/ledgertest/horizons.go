package ledgertest

import (
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

var horizonChecks = []check{
	{"Stamps", stamps},
	{"ForgetsRandomKeys", func(s *suite) { s.start(brief, long); forgets(s, false) }},
	{"ForgetsChosenKeys", func(s *suite) { s.start(long, brief); forgets(s, true) }},
	{"KeepsWhatIsNotDue", keeps},
}

func stamps(s *suite) {
	s.start(long, long)
	for _, chosen := range []bool{false, true} {
		for _, test := range []struct {
			what       string
			ahead, age time.Duration
			want       ledger.State
		}{
			{"a claim stamped now", time.Microsecond, 0, ledger.Yours},
			{"a claim stamped a little ahead", ledger.MaxAhead, 0, ledger.Yours},
			{"a claim stamped far ahead", long, 0, ledger.Stale},
			{"a claim stamped before the store was made", -long, 0, ledger.Stale},
			{"a claim whose age is older than the store", time.Second, long, ledger.Stale},
		} {
			c := newClaim(0)
			c.Chosen, c.Stamp, c.Age = chosen, s.now().Add(test.ahead), test.age
			if s.want(test.what, c, test.want).State == ledger.Stale {
				c.Stamp = time.Time{}
				s.want(test.what+", repeated with no stamp", c, ledger.Yours)
				s.want("its duplicate", another(c), ledger.Taken)
				s.ok("Release", s.next().Release(s.ctx(), c))
				c.Stamp = ancient
				s.want("an old claim", c, ledger.Stale)
				s.want("an old claim, which must have left no record", another(c), ledger.Stale)
			}
		}
	}
}

// forgets checks a store that drops records of one kind and keeps the other.
func forgets(s *suite, chosen bool) {
	kept := newClaim(0)
	kept.Chosen, kept.Stamp = !chosen, s.now().Add(time.Microsecond)
	s.create(kept)

	for _, end := range []string{"taken", "abandoned", "finished"} {
		c := newClaim(map[string]time.Duration{"abandoned": brief, "finished": long}[end])
		// Ahead, so that the stamp is the record's date unless the machine is slow.
		c.Chosen, c.Stamp = chosen, s.now().Add(3*brief)
		s.create(c)
		if end == "finished" {
			s.ok("Finish", s.next().Finish(s.ctx(), c, []byte("outcome")))
		}
		s.await("an expired record that is "+end, c, ledger.Stale)
		s.want("a retry of a forgotten call", another(c), ledger.Stale)
		s.want("a forgotten claim repeated by its owner", c, ledger.Stale)
		s.wantNotOwner("Finish of a forgotten record", s.next().Finish(s.ctx(), c, nil))
	}
	s.want("a record of the other kind", another(kept), ledger.Taken)
	kept.ID = digest()
	s.want("a claim of the other kind, which has its own horizon", kept, ledger.Yours)
}

func keeps(s *suite) {
	s.start(brief, long)
	leased, straggler := s.create(newClaim(long)), s.create(newClaim(15*brief))
	ahead := newClaim(0)
	ahead.Stamp = s.now().Add(ledger.MaxAhead)
	s.create(ahead)

	// The heir asks for the kind that is dropped soon, and has a lease that lapses.
	chosen := newClaim(time.Microsecond)
	chosen.Chosen = true
	s.await("a record that is not renewed", s.create(chosen), ledger.Abandoned)
	heir := another(chosen)
	heir.Chosen, heir.TakeOver = false, true
	s.want("a takeover", heir, ledger.Yours)

	witness := newClaim(0)
	witness.Stamp = s.now().Add(time.Microsecond)
	s.await("an expired record", s.create(witness), ledger.Stale)
	s.want("an old record whose lease is live", probe(leased), ledger.Running)
	s.want("a record whose stamp is still ahead", probe(ahead), ledger.Taken)
	s.want("a chosen record that a random claim took over", probe(chosen), ledger.Abandoned)

	s.await("an old record whose lease has lapsed", straggler, ledger.Stale)
	s.want("a forgotten call, after an older record was dropped too", another(witness), ledger.Stale)
}
