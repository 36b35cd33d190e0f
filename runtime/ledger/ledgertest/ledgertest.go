// Package ledgertest checks that a store keeps the contract of [ledger.Ledger].
// dogen's own stores pass the same suite.
package ledgertest

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// Config says how a store under test must be set up.
type Config struct {
	// Random and Chosen are how long after its date a record of each kind is
	// kept. They may be as short as a few milliseconds, and then the store has to
	// drop the record within seconds, by itself or as claims arrive.
	Random, Chosen time.Duration
}

// Run runs the suite as parallel subtests of t.
//
// For each, open must make an empty store and arrange with t.Cleanup to remove
// it. It returns a ledger on that store, or several if replicas can share it:
// the suite then spreads its calls over them. A [ledger.Transactor] gets further
// checks, which create a table named ledgertest_effects, and so does a
// [ledger.Inspector].
func Run(t *testing.T, open func(t *testing.T, config Config) []ledger.Ledger) {
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) {
			t.Parallel()
			check.run(&suite{TB: t, open: func(config Config) []ledger.Ledger { return open(t, config) }})
		})
	}
}

var checks = slices.Concat(claimChecks, horizonChecks, raceChecks, transactChecks, settleChecks)

type check struct {
	name string
	run  func(*suite)
}

// No check depends on how fast the machine is: a time is either too long to
// pass during a test, or is waited for.
const (
	long  = time.Hour
	brief = 20 * time.Millisecond
)

// patience is how long a check waits for what has to happen.
const patience = 30 * time.Second

// A suite is one check's view of a store.
type suite struct {
	testing.TB
	open     func(Config) []ledger.Ledger
	replicas []ledger.Ledger
	turn     int
}

func (s *suite) start(random, chosen time.Duration) {
	s.replicas = s.open(Config{Random: random, Chosen: chosen})
	if len(s.replicas) == 0 {
		s.Fatalf("open returned no ledger")
	}
}

// next returns each replica in turn. Goroutines use [suite.replica] instead.
func (s *suite) next() ledger.Ledger {
	s.turn++
	return s.replica(s.turn)
}

func (s *suite) replica(i int) ledger.Ledger { return s.replicas[i%len(s.replicas)] }

func digest() (d ledger.Digest) {
	rand.Read(d[:])
	return d
}

// newClaim returns a claim on a new record. It has no stamp, so it is never stale.
func newClaim(lease time.Duration) ledger.Claim {
	return another(ledger.Claim{ID: digest(), Fingerprint: digest(), Lease: lease})
}

// another returns c as another arrival would make it.
func another(c ledger.Claim) ledger.Claim {
	d := digest()
	c.Owner = binary.BigEndian.Uint64(d[:])
	return c
}

// ancient is a stamp that is older than any store.
var ancient = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// probe returns a claim that shows c's record, and is stale if there is none.
func probe(c ledger.Claim) ledger.Claim {
	c.Stamp, c.TakeOver = ancient, false
	return another(c)
}

func (s *suite) ctx() context.Context { return s.Context() }

func (s *suite) ok(what string, err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%s: %v", what, err)
	}
}

func (s *suite) claim(c ledger.Claim) ledger.Record {
	s.Helper()
	record, err := s.next().Claim(s.ctx(), c)
	s.ok("Claim", err)
	return record
}

func (s *suite) want(what string, c ledger.Claim, state ledger.State) ledger.Record {
	s.Helper()
	record := s.claim(c)
	if record.State != state {
		s.Fatalf("%s is %v, want %v", what, record.State, state)
	}
	return record
}

func (s *suite) create(c ledger.Claim) ledger.Claim {
	s.Helper()
	s.want("a new claim", c, ledger.Yours)
	return c
}

func (s *suite) wantOutcome(what string, c ledger.Claim, outcome []byte) {
	s.Helper()
	if got := s.want(what, c, ledger.Finished).Outcome; !bytes.Equal(got, outcome) {
		s.Fatalf("%s has the outcome %.40q (%d bytes), want %.40q (%d bytes)", what, got, len(got), outcome, len(outcome))
	}
}

func (s *suite) wantNotOwner(what string, err error) {
	s.Helper()
	if !errors.Is(err, ledger.ErrNotOwner) {
		s.Fatalf("%s returned %v, want ErrNotOwner", what, err)
	}
}

// await waits until c's record is in a state; [ledger.Stale] means gone.
func (s *suite) await(what string, c ledger.Claim, state ledger.State) {
	s.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		got := s.claim(probe(c)).State
		if got == state {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("%s is still %v after %v, want %v", what, got, patience, state)
		}
	}
}

// now reads the store's clock, which need not be the test's.
func (s *suite) now() time.Time {
	s.Helper()
	now := s.want("a claim older than the store", probe(newClaim(0)), ledger.Stale).Now
	if now.Before(ancient) {
		s.Fatalf("a stale claim's Now is %v, want the store's clock", now)
	}
	return now
}
