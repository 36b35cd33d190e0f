package ledger

import (
	"time"

	"github.com/dogen/dogen/runtime/internal/store/claimstate"
	"github.com/dogen/dogen/runtime/internal/store/retention"
)

// RetentionOf returns how long a store that is given opts must keep the records of
// random and of chosen keys. It fails if a period is out of range.
func RetentionOf(opts ...Option) (random, chosen time.Duration, err error) {
	periods := retention.Default()
	for _, opt := range opts {
		opt(&periods)
	}
	return periods.Random, periods.Chosen, periods.Validate()
}

// Stored is what [Claim.Decide] needs to know of a record that exists.
type Stored struct {
	// Fingerprint is that of the claim that created the record.
	Fingerprint Digest
	// Owner is that of the claim that created the record, or last took it over.
	Owner uint64
	// LeaseEnd is zero if the record has no lease.
	LeaseEnd time.Time
	// Finished says that the record has an outcome, which may be empty.
	Finished bool
	Outcome  []byte
}

// Decide returns the answer that [Ledger.Claim] gives when c's record exists. now
// is the store's clock. If takeOver is true, the store must pass the record to
// c.Owner before it answers, in the same atomic step in which it read the record.
func (c Claim) Decide(s Stored, now time.Time) (answer Record, takeOver bool) {
	answer.Fingerprint = s.Fingerprint
	answer.State, takeOver = claimstate.Decide[State](claimstate.Facts{
		Finished: s.Finished, Leased: !s.LeaseEnd.IsZero(), LeaseEnd: s.LeaseEnd.UnixMicro(), Now: now.UnixMicro(),
		SameOwner: s.Owner == c.Owner, SameFingerprint: s.Fingerprint == c.Fingerprint, MayTakeOver: c.TakeOver,
	})
	if s.Finished {
		answer.Outcome = s.Outcome
	}
	return answer, takeOver
}
