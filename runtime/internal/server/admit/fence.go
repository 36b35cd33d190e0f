package admit

import (
	"bytes"
	"context"
	crand "crypto/rand"
	"encoding/binary"
	"math/rand/v2"
	"time"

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

// fenceLease lapses at once. A fence has one only so that [Admitter.extendFence] can
// take it over.
const fenceLease = time.Millisecond

// checkNoRedoLost returns the call's last fence, unless the ledger may have lost the
// record of a redo that followed it, as in a failover. The answer is then [ledger.Stale].
func (a *Admitter) checkNoRedoLost(ctx context.Context, s *Settlement, redo ledger.Claim, fence ledger.Record, id ledger.Digest) (ledger.Record, error) {
	if fence.State == ledger.Yours || !isFence(fence) { // this settle has just stored it, or it proves nothing anyway
		return fence, nil
	}
	// An operator's fence may be far newer than the call, and no redo is older than it.
	if inspector, ok := a.ledger.(ledger.Inspector); ok && fence.State == ledger.Finished {
		bounded, cancel := a.bounded(ctx)
		defer cancel()
		entry, err := inspector.Lookup(bounded, id)
		if err != nil || entry.State != ledger.Finished {
			return ledger.Record{State: ledger.Running}, err // it has just expired, so ask again
		}
		redo.Stamp, redo.Age = entry.Date, 0
	}
	if trial, err := a.tryHorizon(ctx, redo, s.Estimated); err != nil || trial.State == ledger.Stale {
		return trial, err
	}
	return fence, nil
}

// tryHorizon claims an unused record in place of c's, and frees it. The answer is
// [ledger.Stale] if the ledger may have forgotten a record as old as c.
func (a *Admitter) tryHorizon(ctx context.Context, c ledger.Claim, estimated bool) (ledger.Record, error) {
	crand.Read(c.ID[:])
	c = asFence(c)
	trial, err := a.claimForSettle(ctx, c, estimated)
	if err == nil && trial.State != ledger.Stale {
		_ = a.writeOrKeepTrying(ctx, pendingWrite{claim: c})
	}
	return trial, err
}

// redoClaim returns c as it applies to the nth redo. Those records are of the kind
// that is kept longer, since they are judged by when the call itself was first sent.
func redoClaim(c ledger.Claim, n int) ledger.Claim {
	c.ID, c.Chosen = wire.RedoID(c.ID, n), c.Chosen || n > 0
	return c
}

// asFence returns c with the fingerprint, the owner and the lease of a new fence.
func asFence(c ledger.Claim) ledger.Claim {
	copy(c.Fingerprint[:], ledger.FencePrefix)
	binary.BigEndian.PutUint64(c.Fingerprint[len(ledger.FencePrefix):], uint64(c.Stamp.UnixMicro()))
	c.Owner, c.Lease = rand.Uint64(), fenceLease
	return c
}

// fence claims c's record as a fence. A fence that it returns vouches for c's call.
func (a *Admitter) fence(ctx context.Context, c ledger.Claim, estimated bool) (ledger.Record, error) {
	c = asFence(c)
	record, err := a.claimForSettle(ctx, c, estimated)
	if err != nil || !isFence(record) || !c.Chosen || record.Fingerprint == c.Fingerprint {
		return record, err
	}
	// This fence was stored for another call with the same chosen key. The ledger may
	// have forgotten ours before that.
	if trial, err := a.tryHorizon(ctx, c, estimated); err != nil || trial.State == ledger.Stale {
		return trial, err
	}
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

// claimForSettle claims c whatever its caller's clock. But an estimated stamp that lies
// in the future is wrong, and hides how old the call is, so it stays stale. Unlike
// [Admitter.claim] it frees nothing after an error, since another settle may have seen
// the record by then.
func (a *Admitter) claimForSettle(ctx context.Context, c ledger.Claim, estimated bool) (ledger.Record, error) {
	record, err := a.ask(ctx, c)
	if err != nil || estimated || !isAhead(c, record) {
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
	if *chosen {
		if _, err := a.passFences(ctx, *id, n); err != nil {
			return a.refusal(ctx, err)
		}
	}
	if r.Sent != nil && n > 0 { // an operator may have fenced the server's own key as well
		own, err := a.passFences(ctx, r.Claim.ID, wire.MaxRedos)
		if err != nil {
			return a.refusal(ctx, err)
		}
		r.Claim.ID = wire.RedoID(r.Claim.ID, own)
	}
	if n > 0 {
		*id, *chosen = wire.RedoID(*id, n), true
		if isAhead(r.Claim, absent) {
			r.Claim.Stamp = absent.Now
		}
	}
	return nil
}

// passFences returns how many of a chosen key's first records are fences, up to limit, and
// extends them. A later call with that key reaches a redo's record only through the fences
// before it, so they must last as long as that does.
func (a *Admitter) passFences(ctx context.Context, id ledger.Digest, limit int) (n int, err error) {
	for ; n < limit; n++ {
		fence, err := a.look(ctx, wire.RedoID(id, n))
		if err != nil || !isFence(fence) {
			return n, err
		}
		if _, err := a.extendFence(ctx, wire.RedoID(id, n), fence, time.UnixMicro(1)); err != nil {
			return n, err
		}
	}
	return n, nil
}
