package admit

import (
	"context"
	"database/sql"
	"math/rand/v2"

	"github.com/dogen/dogen/runtime/ledger"
)

// A SentKey is the record of the key that a stub sent, where the server names the
// call by another key of its own.
type SentKey struct {
	ID     ledger.Digest
	Chosen bool
}

// runUnderBothKeys is [Admitter.runUnderClaim] inside a claim on the sent key, so
// that every version of the server finds the call under that key. For example:
//
//	attempt  server             sent key "r7"      own key "order-1"
//	1        with //do:key      claimed, finished  claimed, finished
//	2        without            replayed
//
// The sent key's record ends as the own key's does. If the method does not run,
// it takes over the own key's outcome, or else is freed.
func (a *Admitter) runUnderBothKeys(ctx context.Context, r *Request, c ledger.Claim, run Invoke, d *Decision) (ledger.Record, error) {
	sent := c
	// An owner of its own each time, or a late release could free a later claim.
	sent.ID, sent.Chosen, sent.Owner, sent.Object = r.Sent.ID, r.Sent.Chosen, rand.Uint64(), ledger.Digest{}

	var (
		outer, inner Decision
		record       ledger.Record
		err          error
	)
	sentRecord, sentErr := a.claimAndRun(ctx, sent, func(ctx context.Context, _ *sql.Tx) Result {
		result := Result{Free: true}
		record, err = a.runUnderClaim(ctx, r, c, func(ctx context.Context, tx *sql.Tx) Result {
			result = run(ctx, tx)
			return result
		}, &inner)
		switch {
		case inner.Problem != nil && inner.Problem.Released:
			return Result{Free: true} // its transaction was rolled back
		case inner.Ran && inner.Problem != nil && r.Policy.Transactional:
			return Result{} // it may have committed or not, so the key stays used, with no outcome
		case !inner.Ran && err == nil:
			if replay, _ := answer(c, record); replay != nil {
				return Result{Outcome: *replay}
			}
		}
		return result
	}, &outer)

	d.Ran, d.Problem, d.Ledger = inner.Ran, inner.Problem, d.Ledger+outer.Ledger+inner.Ledger
	d.Committed = inner.Committed
	if d.Problem == nil && (inner.Ran || !outer.Ran) {
		d.Problem = outer.Problem
	}
	if !outer.Ran {
		return sentRecord, sentErr
	}
	return record, err
}
