package admit

import (
	"bytes"
	"context"
	crand "crypto/rand"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/ledger"
)

// A settle claims the call's record as an attempt would, but with a fingerprint that
// no arguments have. If the claim is granted, the call has not run, and that record
// is the fence: every attempt finds the key used, even at a server that knows nothing
// of settling. A fence is never released, so a redo needs a record of its own:
//
//	                     record 0   record 1   record 2
//	the call is lost
//	settle: not run      fence
//	the redo is lost     fence
//	settle: not run      fence      fence
//	the next redo runs   fence      fence      finished
//
// A late attempt claims the record that it was sent for, and meets a fence.

// maxSettleWait is how long one settle waits for a running call. It is below the time
// for which proxies commonly let a request be silent. A settler asks again.
const maxSettleWait = 20 * time.Second

// fenceLease lapses at once. A fence has one only so that [Admitter.extendFence] can
// take it over.
const fenceLease = time.Millisecond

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
			return last, n - 1, nil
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

// redoClaim returns c as it applies to the nth redo. Those records are of the kind
// that is kept longer, since they are judged by when the call itself was first sent.
func redoClaim(c ledger.Claim, n int) ledger.Claim {
	c.ID, c.Chosen = wire.RedoID(c.ID, n), c.Chosen || n > 0
	return c
}

// fence claims c's record as a fence. A fence that it returns vouches for c's call.
// An estimated stamp that lies in the future is wrong, and hides how old the call is,
// so it stays stale.
func (a *Admitter) fence(ctx context.Context, c ledger.Claim, estimated bool) (ledger.Record, error) {
	claim := a.claimForGood
	if estimated {
		claim = a.ask
	}
	copy(c.Fingerprint[:], ledger.FencePrefix)
	binary.BigEndian.PutUint64(c.Fingerprint[len(ledger.FencePrefix):], uint64(c.Stamp.UnixMicro()))
	c.Owner, c.Lease = rand.Uint64(), fenceLease
	record, err := claim(ctx, c)
	if err != nil || !isFence(record) || !c.Chosen || record.Fingerprint == c.Fingerprint {
		return record, err
	}
	// This fence was stored for another call with the same chosen key. The ledger may
	// have forgotten ours before that, which a claim on an unused record will show.
	unused := c
	crand.Read(unused.ID[:])
	trial, err := claim(ctx, unused)
	if err != nil || trial.State == ledger.Stale {
		return trial, err
	}
	_ = a.writeOrKeepTrying(ctx, pendingWrite{claim: unused})
	// That fence would also expire, and leave the horizon below our call's stamp.
	return a.extendFence(ctx, c.ID, record, c.Stamp)
}

// extendFence dates the fence of a chosen key no earlier than now and the stamp, by
// taking it over. If another settle is doing the same, the answer is [ledger.Running].
// An operator's fence is a finished record, and stays as it is.
func (a *Admitter) extendFence(ctx context.Context, id ledger.Digest, fence ledger.Record, stamp time.Time) (ledger.Record, error) {
	if fence.State == ledger.Finished {
		return fence, nil
	}
	if time.Until(stamp) > ledger.MaxAhead {
		stamp = time.UnixMicro(1) // a record cannot be dated so late
	}
	record, err := a.ask(ctx, ledger.Claim{
		ID: id, Fingerprint: fence.Fingerprint, Owner: rand.Uint64(), Chosen: true, Stamp: stamp, Lease: fenceLease, TakeOver: true,
	})
	if record.State == ledger.Running && isFence(record) {
		record = ledger.Record{State: ledger.Running}
	}
	return record, err
}

// claimForGood claims c whatever its caller's clock. Unlike [Admitter.claim] it frees
// nothing after an error, since another settle may have seen the record by then.
func (a *Admitter) claimForGood(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	record, err := a.ask(ctx, c)
	if err != nil || !isAhead(c, record) {
		return record, err
	}
	// No attempt with that stamp can have run yet, but one may when its time comes. A
	// record cannot be dated so late, so it is of the kind that is kept longer.
	if c.Stamp = record.Now; !c.Chosen {
		c.Chosen, c.Age = true, 0 // that kind's horizon says nothing about this call
	}
	return a.ask(ctx, c)
}

// isAhead reports whether a stale claim's stamp is too far ahead for the ledger.
func isAhead(c ledger.Claim, r ledger.Record) bool {
	return r.State == ledger.Stale && c.Stamp.Sub(r.Now) > ledger.MaxAhead
}

// look returns a record, or else [ledger.Stale]: its stamp is too old to create one.
func (a *Admitter) look(ctx context.Context, id ledger.Digest) (ledger.Record, error) {
	return a.ask(ctx, ledger.Claim{ID: id, Owner: rand.Uint64(), Stamp: time.UnixMicro(1)})
}

func (a *Admitter) ask(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	if err := a.pending.flushBeforeClaim(ctx, c.ID); err != nil {
		return ledger.Record{}, err
	}
	return a.ledger.Claim(ctx, c)
}

func isFence(r ledger.Record) bool {
	return ledger.IsFence(r.Fingerprint) || bytes.Equal(r.Outcome, wire.FenceOutcome)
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
	case n == s.Redo && s.Claim.Fingerprint != none && r.Fingerprint != none && r.Fingerprint != s.Claim.Fingerprint:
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

// PlaceRedo points r, which is the call's nth redo, at the first of the call's records
// that is no fence. Unless a settle has fenced it, that is the call's own record, and
// the redo is one more retry. If mustBeKnown is set, a call with no record is refused.
func (a *Admitter) PlaceRedo(ctx context.Context, r *Request, redo int, mustBeKnown bool) *wire.Problem {
	id, chosen := &r.Claim.ID, &r.Claim.Chosen
	if r.Sent != nil { // tickets hold the key that was sent
		id, chosen = &r.Sent.ID, &r.Sent.Chosen
	}
	// Searching from the last finds a redo that has outlived the fences before it.
	n, record, absent := redo, ledger.Record{}, ledger.Record{}
	for ; n >= 0; n-- {
		var err error
		if record, err = a.look(ctx, wire.RedoID(*id, n)); err != nil {
			return a.refusal(ctx, err)
		}
		if record.State != ledger.Stale {
			break
		}
		absent = record
	}
	switch {
	case n < 0 && mustBeKnown:
		return unknown("", "the ledger has no record of the call under this caller; settle the ticket before a redo")
	case n < 0 || n < redo && isFence(record):
		n++
	}
	// A later call with this chosen key reaches the redo's record only through the
	// fences before it, so they must last as long as that does.
	for i := 0; i < n && *chosen; i++ {
		fenceID := wire.RedoID(*id, i)
		fence, err := a.look(ctx, fenceID)
		if err == nil && isFence(fence) {
			_, err = a.extendFence(ctx, fenceID, fence, time.UnixMicro(1))
		}
		if err != nil {
			return a.refusal(ctx, err)
		}
	}
	if n > 0 {
		*id, *chosen = wire.RedoID(*id, n), true
		if isAhead(r.Claim, absent) {
			r.Claim.Stamp = absent.Now
		}
	}
	return nil
}
