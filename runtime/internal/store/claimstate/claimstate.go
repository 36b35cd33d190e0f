// Package claimstate decides what a ledger answers when a call claims a key that
// already has a record. The memory, SQLite and PostgreSQL ledgers all use it.
package claimstate

// The values of ledger.State, which documents them. They are defined here because
// package ledger imports this one.
const (
	Yours = iota + 1
	Taken
	Running
	Abandoned
	Finished
	Stale
)

// Facts is what a store knows about an existing record and a claim on it.
type Facts struct {
	Finished bool // the record has an outcome
	Leased   bool // the record has a lease, which may have expired

	// LeaseEnd and Now are microseconds on the store's clock.
	LeaseEnd, Now int64

	SameOwner       bool // the claim's owner already owns the record
	SameFingerprint bool // the claim has the same arguments as the record
	MayTakeOver     bool // the claim may replace an owner whose lease has expired
}

// Decide returns the state that the claim is told. If takeOver is true, the store
// must make the claim the record's owner before it gives that answer.
func Decide[State ~int](f Facts) (state State, takeOver bool) {
	switch {
	case f.Finished:
		return Finished, false
	case f.SameOwner:
		return Yours, false
	case !f.Leased:
		return Taken, false
	case f.LeaseEnd > f.Now:
		return Running, false
	case f.MayTakeOver && f.SameFingerprint:
		return Yours, true
	default:
		return Abandoned, false
	}
}
