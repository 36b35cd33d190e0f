package storetest

import (
	"database/sql"
	"flag"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// WriteFixtures makes the fixture tests write the current format's fixture, if
// there is none. An old one is never written again: it stands for users' data.
var WriteFixtures = flag.Bool("write-fixture", false, "write the fixture of the current format, if it is missing")

// Ages is a retention and a lease that no fixture will outlive.
const Ages = 250 * 365 * 24 * time.Hour

func fixtureClaim(n byte, lease time.Duration) ledger.Claim {
	return ledger.Claim{ID: ledger.Digest{n, 15: 0xff}, Fingerprint: ledger.Digest{0xf0, 15: n}, Owner: 1<<63 | uint64(n), Chosen: true, Lease: lease}
}

var (
	taken      = fixtureClaim(1, 0)
	running    = fixtureClaim(2, Ages)
	abandoned  = fixtureClaim(3, time.Microsecond)
	finished   = fixtureClaim(4, Ages)
	empty      = fixtureClaim(5, Ages)
	transacted = fixtureClaim(6, time.Minute) // its outcome is the stamp of a forgotten call
)

const fixtureOutcome = "\x00\xff'tea'"

// WriteFixture leaves a record of each sort in a ledger that drops random keys
// at once, and keeps chosen ones.
func WriteFixture(t *testing.T, l Ledger) {
	for _, c := range []ledger.Claim{taken, running, abandoned, finished, empty} {
		Want(t, l, c, ledger.Yours)
	}
	Must(t, l.Finish(t.Context(), finished, []byte(fixtureOutcome)))
	Must(t, l.Finish(t.Context(), empty, nil))
	forgotten := NewClaim()
	forgotten.Lease = 0
	Want(t, l, forgotten, ledger.Yours)
	Await(t, l.DB(), "SELECT count(*) = 0 FROM dogen_records WHERE NOT chosen")
	_, err := l.Transact(t.Context(), transacted, func(*sql.Tx) ledger.Verdict {
		return ledger.Verdict{Record: true, Outcome: []byte(forgotten.Stamp.UTC().Format(time.RFC3339Nano))}
	})
	Must(t, err)
}

// CheckFixture checks that a ledger, opened with a retention of [Ages], still
// has what [WriteFixture] left.
func CheckFixture(t *testing.T, l Ledger) {
	read := func(c ledger.Claim, state ledger.State) string {
		t.Helper()
		record, err := l.Claim(t.Context(), Retry(c))
		if err != nil || record.State != state || record.Fingerprint != c.Fingerprint {
			t.Fatalf("record %d is %+v (error: %v), want %v", c.ID[0], record, err, state)
		}
		return string(record.Outcome)
	}
	read(taken, ledger.Taken)
	read(running, ledger.Running)
	read(abandoned, ledger.Abandoned)
	if a, b := read(finished, ledger.Finished), read(empty, ledger.Finished); a != fixtureOutcome || b != "" {
		t.Errorf("the outcomes are %q and %q", a, b)
	}
	Must(t, l.Finish(t.Context(), running, nil))

	stamp, err := time.Parse(time.RFC3339Nano, read(transacted, ledger.Finished))
	Must(t, err)
	late := NewClaim()
	late.Stamp = stamp
	Want(t, l, late, ledger.Stale)
	late.Chosen = true // that horizon was never raised
	Want(t, l, late, ledger.Yours)
	Want(t, l, NewClaim(), ledger.Yours)
}
