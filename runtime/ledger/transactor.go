package ledger

import (
	"context"
	"database/sql"

	"github.com/dogen/dogen/runtime/internal/scope"
)

// A Transactor is a [Ledger] that can claim a call, run it and record its
// outcome in one SQL transaction. A //do:transactional method needs one.
type Transactor interface {
	Ledger

	// Transact begins a transaction and claims c in it. Unless the claim is
	// [Yours] it rolls back and returns the record, which is [Running] while
	// another transaction holds c.ID. Otherwise it locks c.Object, if that is
	// set, against every other transaction, calls run once, ends the
	// transaction as the verdict says, and answers [Yours].
	//
	// A lock that cannot be had in bounded time is an error that wraps
	// [ErrFull]. An error after run was called leaves it open whether the
	// transaction committed. If run panics, the transaction is rolled back.
	Transact(ctx context.Context, c Claim, run func(*sql.Tx) Verdict) (Record, error)
}

// A Verdict says how a transaction ends. The zero value rolls everything back,
// which frees the key.
type Verdict struct {
	// Record commits the record, finished with Outcome.
	Record bool
	// KeepWrites, with Record, also commits what run wrote.
	KeepWrites bool
	// Outcome is what a replay gets.
	Outcome []byte
}

// Tx returns the transaction of the //do:transactional method that was given
// ctx, and nil anywhere else. The dispatcher ends it: the method must not call
// Commit or Rollback.
func Tx(ctx context.Context) *sql.Tx { return scope.From(ctx).Tx }
