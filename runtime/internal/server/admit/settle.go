package admit

import (
	"context"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/ledger"
)

// maxSettleWait is how long one settle waits for a running call. It is below the time
// for which proxies commonly let a request be silent. A settler asks again.
const maxSettleWait = 20 * time.Second

// A Settlement asks what became of a call.
type Settlement struct {
	// Claim has the ID, kind, stamp and age of the call, and its fingerprint if that is known.
	Claim ledger.Claim
	// Estimated says that the stamp is the caller's word for when the call began, and
	// not one that an attempt carried.
	Estimated bool
	// Redo is the last redo that may have been sent.
	Redo int
	// Retryable says that attempts may run without a record, so a fence would prove nothing.
	Retryable bool
	Arrived   time.Time
	Deadline  time.Time // zero for none
}

// Settle answers with the call's outcome, or stores a fence and says that it has not
// run, or says why it cannot know. It waits for a call that is running.
func (a *Admitter) Settle(ctx context.Context, s *Settlement) (d Decision) {
	until := s.Arrived.Add(maxSettleWait)
	if !s.Deadline.IsZero() && s.Deadline.Before(until) {
		until = s.Deadline
	}
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		began := time.Now()
		record, n, err := a.findOrFence(ctx, s)
		if d.Ledger += time.Since(began); err != nil {
			d.Problem = a.refusal(ctx, err)
			return d
		}
		if d.Replay, d.Problem = s.answer(record, n); d.Problem == nil || d.Problem.Code != wire.InProgress {
			return d
		}
		if retry.Sleep(ctx, pause); ctx.Err() != nil || a.Closing() {
			return d
		}
	}
}

// findOrFence fences the call's records up to s.Redo, until it meets one that is not
// a fence, and returns that with its number. If there is none, it returns the last fence.
func (a *Admitter) findOrFence(ctx context.Context, s *Settlement) (last ledger.Record, n int, err error) {
	for ; n <= wire.MaxRedos; n++ {
		c := redoClaim(s.Claim, n)
		c.Age += time.Since(s.Arrived)
		var record ledger.Record
		if n <= s.Redo && !s.Retryable {
			record, err = a.fence(ctx, c, s.Estimated)
		} else {
			record, err = a.look(ctx, c.ID)
		}
		switch {
		case err != nil:
			return record, n, err
		case record.State == ledger.Stale && n > s.Redo:
			record, err = a.checkNoRedoLost(ctx, s, c, last, wire.RedoID(s.Claim.ID, n-1))
			return record, n - 1, err
		case record.State == ledger.Stale:
			// The fence may have expired before the record of the redo that followed it. But
			// under a chosen key a fence there may be another call's, and proves nothing.
			next, err := a.look(ctx, wire.RedoID(s.Claim.ID, n+1))
			if err != nil || next.State == ledger.Stale || s.Claim.Chosen && isFence(next) {
				return record, n, err
			}
		case !isFence(record):
			return record, n, nil
		}
		last = record
	}
	return last, n - 1, nil
}

// answer returns what a settle is told whose search ended at the record of redo n.
func (s *Settlement) answer(r ledger.Record, n int) (*wire.Outcome, *wire.Problem) {
	none := ledger.Digest{}
	switch {
	case s.Retryable && (r.State == ledger.Stale || isFence(r)):
		return nil, Retryable()
	case r.State == ledger.Stale:
		p := unknown(wire.ReasonForgotten, "the ledger may have forgotten the call, which is no newer than its horizon")
		if s.Estimated && isAhead(s.Claim, r) {
			p.Detail = "the ledger may have forgotten the call, and the time given for it is in the future; check the clock and the time zone"
		}
		p.Now = r.Now.UnixMicro()
		return nil, p
	case isFence(r):
		p := wire.NewProblem(wire.NotRun, "the call has not run, and its key is fenced so that it never will")
		p.Redo = n
		return nil, p
	case s.Claim.Fingerprint != none && r.Fingerprint != none && r.Fingerprint != s.Claim.Fingerprint:
		return nil, unknown(wire.ReasonKeyReused, "the key's record is that of a call with other arguments")
	case r.State == ledger.Taken:
		return nil, unknown(wire.ReasonUnrecorded, "the method was let run, and it is unmarked, so the ledger has no outcome")
	case r.State == ledger.Abandoned:
		return nil, unknown(wire.ReasonAbandoned, "the server that ran the call stopped before it recorded the outcome")
	case r.State == ledger.Finished && len(r.Outcome) == 0:
		return nil, unknown(wire.ReasonUnrecorded, "the method has run, and its outcome could not be stored")
	}
	return answer(ledger.Claim{Fingerprint: r.Fingerprint}, r)
}

// Retryable is the answer to a settle of a method that may run without a record.
func Retryable() *wire.Problem {
	return unknown(wire.ReasonRetryable, "this server holds the method as retryable, and cannot settle it; call it again")
}

func unknown(reason, detail string) *wire.Problem {
	p := wire.NewProblem(wire.OutcomeUnknown, detail)
	p.Reason = reason
	return p
}
