package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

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
	// transaction committed, unless it wraps [ErrRolledBack]. If run panics, the
	// transaction is rolled back.
	Transact(ctx context.Context, c Claim, run func(*sql.Tx) Verdict) (Record, error)
}

var (
	// ErrRolledBack means that the method ran, that nothing was committed, and that
	// the key is free, as when the database refuses the commit. The caller gets it
	// as it would an undeclared error.
	ErrRolledBack = errors.New("the transaction was rolled back")

	// ErrConflict is an [ErrRolledBack] that another try may avoid: a serialization
	// failure or a deadlock. The caller retries, within its policy.
	ErrConflict = fmt.Errorf("%w after a conflict with another", ErrRolledBack)
)

// A Verdict says how a transaction ends. The zero value rolls everything back,
// which frees the key.
type Verdict struct {
	// Record commits the record, finished with Outcome.
	Record bool
	// KeepWrites, with Record, also commits what run wrote.
	KeepWrites bool
	// Outcome is what a replay gets.
	Outcome []byte
	// Err is the error that the method returned, if any. If it is the database's
	// report of a conflict, a store should record nothing and return [ErrConflict].
	Err error
}

// Tx returns the transaction of the //do:transactional method that was given
// ctx, and nil anywhere else. The dispatcher ends it: the method must not call
// Commit or Rollback.
func Tx(ctx context.Context) *sql.Tx { return scope.From(ctx).Tx }

// KeepWrites makes the writes of the //do:transactional method that was given ctx
// commit even if it returns a declared error, such as a declined payment that
// must be logged. Any other error, or a panic, still rolls them back. Anywhere
// else KeepWrites does nothing.
func KeepWrites(ctx context.Context) {
	if t := scope.From(ctx).Transaction; t != nil {
		t.KeepWrites()
	}
}

// AfterCommit registers work for when the writes of the //do:transactional method
// that was given ctx have committed. The work runs in the order registered, before
// the reply is sent, and a panic in it is logged. Its context has the values of
// ctx, but no transaction and no deadline.
//
// It runs at most once: not after a rollback, not for a replay, and not if the
// process dies or cannot tell whether the commit succeeded. Work that must happen
// belongs in the transaction, as a job's row.
//
// Anywhere else there is no commit to wait for, so the work runs at once.
func AfterCommit(ctx context.Context, work func(ctx context.Context)) {
	s := *scope.From(ctx)
	s.Tx = nil
	run := func() { work(scope.With(context.WithoutCancel(ctx), s)) }
	if s.Transaction == nil {
		run()
		return
	}
	s.Turn = nil
	s.Transaction.AfterCommit(run)
}
