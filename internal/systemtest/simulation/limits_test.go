package simulation

import (
	"slices"
	"time"
)

// A limit is something that the promise says it does not cover. The judge lets
// these pass, counts them, and excuses nothing else.
type limit string

const (
	refusedCopy limit = "limit: ErrNotRun after a proxy repeated the request"
	expiredKey  limit = "limit: a new call with a chosen key that has expired"
	lostKey     limit = "limit: a new call with a chosen key that memory lost"
	memoryProxy limit = "limit: memory forgot, and a proxy repeated the request"
	fastAndSlow limit = "limit: memory restarted, with a fast clock and a slow link"
	heldCopy    limit = "limit: a repeated request, a refusal, and a delay until the record expired"
)

// allowsBothRuns reports whether a limit lets one key have both runs.
func (w *world) allowsBothRuns(first, second *run) bool {
	if second.began.Before(first.began) {
		first, second = second, first
	}
	l := w.limitOn(first, second)
	if l != "" {
		w.seen[string(l)]++
	}
	return l != ""
}

func (w *world) limitOn(first, second *run) limit {
	if w.cluster != nil {
		return w.cluster.limitOn(first, second)
	}
	c, kept := first.call, w.keepsRandom
	if c.key.chosen != "" || c.redoOf != nil {
		kept = w.keepsChosen
	}
	restarted := first.process.store != second.process.store
	// A record is claimed between the arrival and the run.
	expired := second.began.Sub(earlier(first.arrived, second.arrived)) > kept

	if second.call.origin() != c.origin() {
		switch {
		case restarted:
			return lostKey
		case expired:
			return expiredKey
		case c.redoOf != nil && second.began.Sub(earlier(c.began, first.arrived)) > kept:
			return expiredKey // the fence was extended a little before the redo's record was claimed
		}
		return ""
	}
	wasRepeated := slices.ContainsFunc(slices.Concat(c.attempts, second.call.attempts), func(a *attempt) bool { return a.repeated })
	switch {
	case wasRepeated && (restarted || w.storage == cramped && c.key.chosen == ""):
		return memoryProxy
	case second.call.outranLedger(restarted, expired), c.outranLedger(false, expired):
		return fastTicket
	case restarted && fastAndSlowSince(second.process.store.born, first, second):
		return fastAndSlow
	case expired && first.attempt != second.attempt && (restampedAfterRepeat(first.attempt, second.attempt) || restampedAfterRepeat(second.attempt, first.attempt)):
		return heldCopy
	case expired && second.call.redoOf != nil && restampedAfterRepeat(first.attempt, c.attempts[len(c.attempts)-1]):
		return heldCopy // the redo's ticket has the new stamp
	}
	return ""
}

// fastAndSlowSince reports whether second's stamp was in the future, and its request
// was longer on its way than the call was old when the store forgot it.
func fastAndSlowSince(forgot time.Time, first, second *run) bool {
	return second.fast && second.began.Sub(second.sent) > forgot.Sub(earlier(first.sent, second.sent))
}

// restampedAfterRepeat reports whether a proxy repeated a, and the stub, which
// heard only a refusal, gave b a stamp of its own.
func restampedAfterRepeat(a, b *attempt) bool {
	return a.repeated && a.code != "" && a.number < b.number && !a.stamp.Equal(b.stamp)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
