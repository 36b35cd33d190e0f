// Package ledger stores the idempotency keys of the calls that a server has run,
// so that a retry does not run a method twice.
//
// It defines the interface, [Ledger], and an in-memory store for one process,
// [NewMemory]. The subpackage sqlite has a store that survives a restart, and
// postgres, mysql and valkey have stores that replicas can share. Package ledgertest
// checks a store of your own.
package ledger

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"time"

	"github.com/dogen/dogen/runtime/internal/store/claimstate"
)

// A Ledger keeps one record for each call that was allowed to run. Its methods are
// atomic and safe for concurrent use. They must also be safe to repeat, because a
// caller that gets an error cannot tell whether the change was made. All times are
// on the store's own clock, to the microsecond.
//
// A ledger deletes old records, so it must refuse a call whose record it may have
// deleted. For that it keeps a horizon: the time up to which it may have forgotten
// calls. There is one horizon for random keys and one for chosen keys, and both
// start when the store is created. A record is deleted only after its date
// ([Claim.Date]), and never while its lease is live. Deleting it raises the
// horizon of its kind to that date, in the same atomic step.
type Ledger interface {
	// Claim makes c.Owner the owner of the record c.ID if it may run, and
	// otherwise says what stands in the way:
	//
	//   - With no record, it answers [Stale] if [Claim.IsStale] says so, and
	//     otherwise creates the record and answers [Yours].
	//   - A record with an outcome is [Finished], whoever asks.
	//   - A record that c.Owner already owns is [Yours], and is left as it is.
	//   - Another owner's record is [Taken] if it has no lease, [Running] while
	//     its lease ends later than now, and [Abandoned] from then on.
	//   - An abandoned record with c's fingerprint passes to c.Owner if
	//     c.TakeOver is set. It gets a new lease, keeps its kind, takes the
	//     later of the two dates, and is [Yours].
	//
	// A store with no room for the record returns an error that wraps [ErrFull].
	Claim(ctx context.Context, c Claim) (Record, error)

	// Renew makes the lease end c.Lease from now, even one that has lapsed. It
	// returns [ErrNotOwner] unless c.Owner owns an unfinished record.
	Renew(ctx context.Context, c Claim) error

	// Finish stores the outcome, which may be empty, and ends the lease. It
	// returns [ErrNotOwner] unless c.Owner owns the record. If the record is
	// finished already, it changes nothing.
	Finish(ctx context.Context, c Claim, outcome []byte) error

	// Release removes the record if c.Owner owns it and it is unfinished, and
	// otherwise does nothing. It moves no horizon.
	Release(ctx context.Context, c Claim) error
}

var (
	// ErrNotOwner means that the record is gone, or has passed to another owner.
	ErrNotOwner = errors.New("not the owner of the record")

	// ErrFull means that the store has no room. The caller is told "overloaded".
	ErrFull = errors.New("the ledger is full")
)

// A Digest is the first half of a SHA-256 hash. A ledger sees arguments in no other
// form, and callers and keys only if the server puts them into [Claim.Label].
type Digest [16]byte

// A Claim asks for the right to run one call.
type Claim struct {
	// ID names the record: a hash of caller, service, object, method and key.
	ID Digest
	// Fingerprint is a hash of the arguments.
	Fingerprint Digest
	// Owner is a random token that tells this arrival from every other.
	Owner uint64
	// Chosen gives the record's kind: a chosen key, or else a random one.
	Chosen bool
	// Caller, with a chosen key, is a hash of who is calling, and zero if the server does
	// not know. A store with little room may use it to keep one caller from taking it all.
	Caller Digest
	// Stamp is when the call was first sent, by the caller's clock. It is zero
	// if the caller did not say.
	Stamp time.Time
	// Age is how long ago the call was first sent.
	Age time.Duration
	// Lease is how long the owner counts as alive without renewing. It is zero
	// for a record that will store no outcome.
	Lease time.Duration
	// TakeOver lets this claim replace an owner whose lease has lapsed.
	TakeOver bool
	// Object, unless zero, is what [Transactor.Transact] locks.
	Object Digest
	// Isolation is the level that [Transactor.Transact] must give at least.
	Isolation sql.IsolationLevel
	// Depth is how many transactions upstream are waiting for this call. A
	// [Transactor] with few connections should serve the deepest first.
	Depth int
	// Label tells an operator which call this is. It is at most 4 KiB of printable
	// ASCII, and is set only with a lease. An [Inspector] keeps it until the record
	// is finished; another ledger may ignore it.
	Label string
}

// MaxAhead is how far ahead of the store's clock a stamp may be. A record
// cannot be dropped before its stamp, so there has to be a bound.
const MaxAhead = time.Minute

// IsStale reports whether a claim that found no record must be refused. That is so
// if the call was first sent at or before the horizon, since the ledger may have
// forgotten it, or if its stamp is more than [MaxAhead] ahead. The time of the
// first send is the earlier of the stamp and now minus the age. A claim with no
// stamp is never stale.
func (c Claim) IsStale(now, horizon time.Time) bool {
	if c.Stamp.IsZero() {
		return false
	}
	stamp, at := c.Stamp.UnixMicro(), now.UnixMicro()
	return min(stamp, at-c.Age.Microseconds()) <= horizon.UnixMicro() || stamp > at+MaxAhead.Microseconds()
}

// Date returns the date of a record that is claimed now: the later of now and
// the stamp.
func (c Claim) Date(now time.Time) time.Time {
	if c.Stamp.After(now) {
		return c.Stamp
	}
	return now
}

// A Record is a ledger's answer to a claim.
type Record struct {
	State State
	// Fingerprint is that of the claim that created the record. It is zero
	// with [Stale], and with [Running] if the record is in a transaction that
	// has not committed.
	Fingerprint Digest
	// Outcome is set with [Finished]. The receiver must not change it.
	Outcome []byte
	// Now is the store's clock. It is set with [Stale], so that the caller can
	// correct its stamps.
	Now time.Time
}

// A State says where a record stands, as one claim sees it.
type State int

// The states. Only [Yours] lets a call run.
const (
	Yours     State = claimstate.Yours     // the claim's owner owns the record
	Taken     State = claimstate.Taken     // another owner, which stores no outcome
	Running   State = claimstate.Running   // another owner, which is alive
	Abandoned State = claimstate.Abandoned // another owner, whose lease has lapsed
	Finished  State = claimstate.Finished  // the outcome is stored
	Stale     State = claimstate.Stale     // no record, and the ledger may have forgotten one
)

// String returns the state's name in lower case.
func (s State) String() string {
	if s < Yours || s > Stale {
		return "state " + strconv.Itoa(int(s))
	}
	return [...]string{"yours", "taken", "running", "abandoned", "finished", "stale"}[s-Yours]
}
