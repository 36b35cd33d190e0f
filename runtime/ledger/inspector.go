package ledger

import (
	"context"
	"time"
)

// An Inspector is a [Ledger] whose records an operator can read, as dogenctl does.
// Its own methods change nothing, and see only what is committed.
//
// Settling a call needs no more than a Ledger.
type Inspector interface {
	Ledger

	// Status sums up the store. It may read every record.
	Status(ctx context.Context) (Status, error)

	// Leased returns up to limit records that are [Running] or [Abandoned], oldest first.
	// It leaves out fences, which have a lease too.
	Leased(ctx context.Context, limit int) ([]Entry, error)

	// Lookup returns the record with an ID. If there is none, the state is zero.
	Lookup(ctx context.Context, id Digest) (Entry, error)
}

// A Status sums up a store.
type Status struct {
	// Format is the version of the store's layout, and zero if it is not persistent.
	Format int
	// Now is the store's clock.
	Now time.Time
	// RandomHorizon and ChosenHorizon are the times up to which the store may have
	// forgotten calls.
	RandomHorizon, ChosenHorizon time.Time
	// Counts has the number of records in each state, without the fences.
	Counts map[State]int
	// Fences is the number of records for which [IsFence] holds.
	Fences int
	// Oldest is the earliest date of a record, and zero if there is none.
	Oldest time.Time
}

// An Entry is a record as an operator sees it.
type Entry struct {
	ID Digest
	// Record is what a claim by another owner would be told, without taking over.
	// Its Now is always set.
	Record
	// Chosen is the record's kind.
	Chosen bool
	// Date is the record's date: see [Claim.Date].
	Date time.Time
	// Label is that of the claim that created the record. It is empty once the
	// record is finished.
	Label string
}

// FencePrefix starts the fingerprint of a fence: a record that a server claims for
// a call that has not run, so that it never will. A store treats it as any other.
const FencePrefix = "do:fence"

// IsFence reports whether a fingerprint is that of a fence.
func IsFence(fingerprint Digest) bool { return string(fingerprint[:len(FencePrefix)]) == FencePrefix }
