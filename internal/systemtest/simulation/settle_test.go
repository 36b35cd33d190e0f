package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// The ways in which settling can break the promise.
const (
	settleRan       violationKind = "a settle ran the method"
	ranBesideFence  violationKind = "settled as not run, and it ran"
	staysUnknown    violationKind = "unknown after the faults stopped"
	unknownNoTicket violationKind = "unknown, with no ticket"
)

// What a simulation of settling must come across to mean anything.
const (
	settledOutcome = "settle: finds the outcome"
	settledNotRun  = "settle: not run"
	madeTicket     = "settle: by a key and a time"
	lateIsFenced   = "settle: a call's own late attempt meets its fence"
	redone         = "settle: a redo runs"
	redoneTwice    = "settle: the redo of a redo runs"
	diedInside     = "settle: unknown, since its server died inside it"
	pastHorizon    = "settle: stays unknown, since it is past the horizon"
)

var mustSettle = []string{settledOutcome, settledNotRun, madeTicket, lateIsFenced, redone, redoneTwice, diedInside, pastHorizon}

const (
	fenceExpired limit = "limit: an attempt stamped later than its fence arrives after that has expired"
	fastTicket   limit = "limit: the ledger lost a redo's record, and the ticket's stamp was in the future"
)

// quiescent is when every stray request and write has landed.
const quiescent = storm + 3*longest

// A settlement is one use of a settler. Its call holds the attempts and the answer.
type settlement struct {
	*call
	of   *call
	made bool // its ticket came from do.NewTicket
	last bool // no fault was left to excuse it
}

// startSettling makes the callers of most worlds settle each unknown call.
func (w *world) startSettling() {
	if w.deploy == nil && w.cluster == nil && w.rand.IntN(3) != 0 {
		w.recovery = w.newLink()
		w.note(nil, "callers settle their unknown calls")
	}
}

// origin returns the call that c is a redo of, or else c.
func (c *call) origin() *call {
	for c.redoOf != nil {
		c = c.redoOf
	}
	return c
}

// deepestRedo ends a chain of redos. Under a broken runtime they can multiply for
// minutes before the judge gets its turn.
const deepestRedo = 10

// depth returns how many redos lead from the original call to c.
func (c *call) depth() int {
	if c.redoOf == nil {
		return 0
	}
	return c.redoOf.depth() + 1
}

// outranLedger reports whether c is a redo whose ticket has a stamp so far in the future
// that no horizon reaches it. Only its age then shows that it may have been forgotten.
func (c *call) outranLedger(restarted, expired bool) bool {
	attempts := c.origin().attempts
	last := attempts[len(attempts)-1]
	ahead := last.stamp.Sub(last.sent.Add(-last.original.Age))
	return c.redoOf != nil && (restarted && ahead > 0 || expired && ahead > ledger.MaxAhead)
}

// ticketOf returns the ticket of a call as its caller would hold it. The link gives
// the caller a wrong clock, and cannot see into a ticket.
func ticketOf(c *call) do.Ticket {
	t, err := wire.ParseTicket(string(do.TicketOf(c.err)))
	if err != nil {
		return ""
	}
	first := c.origin()
	last := first.attempts[len(first.attempts)-1]
	t.Stamp, t.Sent = last.stamp, last.sent.Add(-last.original.Age+first.skew-c.link.skew)
	return do.Ticket(t.Encode())
}

// settleUnknown settles c if its outcome is unknown: first while its own attempts may
// be on their way, and if need be once more after the faults. Not run, it is redone.
func (w *world) settleUnknown(c *call) {
	if w.recovery == nil || c.key.method.retryable || !errors.Is(c.err, do.ErrOutcomeUnknown) {
		return
	}
	if ticketOf(c) == "" {
		w.violate(c.key, unknownNoTicket, "%v: %v", c, c.err)
		return
	}
	made := c.key.chosen != "" && c.redoOf == nil && w.rand.IntN(4) == 0
	for try := 0; ; try++ {
		w.sleep(pick(w, w.shortDelay(), w.shortDelay(), w.long()))
		if try == 3 {
			w.sleep(max(time.Until(w.began.Add(quiescent)), 0) + w.shortDelay())
		}
		s := w.settle(c, made)
		if errors.Is(s.err, do.ErrNotRun) && !made && c.depth() < deepestRedo {
			for range w.rand.IntN(3) {
				redo := &call{number: c.number, key: c.key, redoOf: c}
				w.after(pick(w, w.shortDelay(), w.long()), func() { w.call(redo) })
			}
		}
		if s.last || !errors.Is(s.err, do.ErrOutcomeUnknown) || errors.Is(s.err, do.ErrForgotten) {
			return
		}
	}
}

func (w *world) settle(c *call, made bool) *settlement {
	k := c.key
	s := &settlement{call: &call{number: -c.number, key: k, began: time.Now()}, of: c, made: made, last: time.Since(w.began) > quiescent}
	k.settlements = append(k.settlements, s)
	l, ticket := c.link, ticketOf(c)
	if made { // by another process, whose clock is right
		l, ticket = w.recovery, do.NewTicket(k.chosen, c.began)
		w.seen[madeTicket]++
	}
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), callKey{}, s.call), time.Minute+w.shortDelay())
	defer cancel()
	settler := NewServiceSettler(l.transport)
	settle := map[string]func(context.Context, do.Ticket) (string, error){"Unmarked": settler.Unmarked, "Stored": settler.Stored, "Keyed": settler.Keyed}
	var result string
	var err error
	w.unlocked(func() { result, err = settle[k.method.name](ctx, ticket) })
	s.result, s.err, s.ended = result, err, time.Now()
	w.note(k, "the settle of %v returns %q, %v", c, result, err)
	if errors.Is(err, do.ErrForgotten) {
		w.judgeForgotten(s, ticket)
	}
	return s
}

// judgeForgotten checks that a horizon has reached the call, by any of its times.
func (w *world) judgeForgotten(s *settlement, text do.Ticket) {
	ticket, _ := wire.ParseTicket(string(text))
	last := s.attempts[len(s.attempts)-1]
	sent := earlier(ticket.Sent, last.stamp)
	if !s.made {
		sent = earlier(ticket.Sent, ticket.Stamp)
	}
	answered := s.key.replies[slices.IndexFunc(s.key.replies, func(a *arrival) bool { return a.attempt == last && !a.silent })]
	status, _ := answered.process.store.Status(context.Background())
	horizon := status.RandomHorizon
	if ticket.Chosen || status.ChosenHorizon.After(horizon) { // a redo's record is of that kind
		horizon = status.ChosenHorizon
	}
	if sent.Add(-time.Millisecond).After(horizon) {
		w.violate(s.key, staysUnknown, "%v is newer than the horizon: %v", s.of, s.err)
	}
	w.seen[pastHorizon]++
}

func (w *world) judgeSettlements(k *key) {
	for _, r := range k.runs {
		switch {
		case r.call.number < 0:
			w.violate(k, settleRan, "%s by %v", r.name, r.attempt)
		case r.call.redoOf != nil && r.call.redoOf.redoOf != nil:
			w.seen[redoneTwice]++
		case r.call.redoOf != nil:
			w.seen[redone]++
		}
	}
	for _, s := range k.settlements {
		_, failed := errors.AsType[*do.Error](s.err)
		if errors.Is(s.err, do.ErrAbandoned) {
			w.seen[diedInside]++
		}
		switch {
		case errors.Is(s.err, do.ErrNotRun):
			w.judgeNotRun(s)
		case !failed:
			// Only a ticket from an error knows the arguments, and not those of another call's redo.
			s.amount = s.of.amount
			if r := k.runIn(s.text()); r != nil && (s.made || r.call.redoOf != nil || s.of.redoOf != nil) {
				s.amount = r.amount
			}
			w.judgeOutcome(s.call)
			w.seen[settledOutcome]++
		case s.last && k.method.stored:
			w.judgeStillUnknown(s)
		}
	}
}

func (s *settlement) text() string {
	if s.err != nil {
		return s.err.Error()
	}
	return s.result
}

// judgeNotRun checks that the call never ran, and that no other call but a redo ran
// with its key while the fence stood.
func (w *world) judgeNotRun(s *settlement) {
	k, kept := s.key, w.keepsRandom
	if k.chosen != "" {
		kept = w.keepsChosen
	}
	w.seen[settledNotRun]++
	last := s.attempts[len(s.attempts)-1]
	fence := k.replies[slices.IndexFunc(k.replies, func(a *arrival) bool { return a.attempt == last && !a.silent })]
	for _, a := range k.replies {
		if p, err := wire.DecodeProblem(a.reply.Body); err == nil && p.Code == wire.Fenced && a.call == s.of && a.silent {
			w.seen[lateIsFenced]++
		}
	}
	for _, r := range k.runs {
		restarted, expired := r.process.store != fence.process.store, r.began.Sub(k.settlements[0].began) > kept
		if r.call != s.of {
			if r.call.redoOf == nil && r.arrived.After(s.ended) && !restarted && !expired {
				w.violate(k, ranBesideFence, "%s by %v, after the settle of %v", r.name, r.attempt, s.of)
			}
		} else if l := w.limitOnFence(s, r, restarted, expired); l != "" {
			w.seen[string(l)]++
		} else {
			w.violate(k, ranBesideFence, "%s by %v", r.name, r.attempt)
		}
	}
}

// limitOnFence returns the limit that lets a call run although s said that it had not.
func (w *world) limitOnFence(s *settlement, r *run, restarted, expired bool) limit {
	c := s.of
	final := c.attempts[len(c.attempts)-1]
	switch {
	case r.repeated && (restarted || w.storage == cramped && c.key.chosen == ""):
		return memoryProxy
	case c.outranLedger(restarted, s.ended.Sub(r.arrived) > w.keepsChosen):
		return fastTicket
	case restarted && r.fast:
		return fastAndSlow
	case restampedAfterRepeat(r.attempt, final) && (expired || s.ended.Sub(r.arrived) > min(w.keepsRandom, w.keepsChosen)):
		return heldCopy
	case r.fast && r.began.Sub(c.key.settlements[0].began) > w.keepsChosen && (s.made || r.stamp.Sub(c.key.settlements[0].began) > time.Minute):
		return fenceExpired
	}
	return ""
}

// judgeStillUnknown checks the reason why a call that stores its outcome is not known in the end.
func (w *world) judgeStillUnknown(s *settlement) {
	k := s.key
	anyRun := func(f func(*run) bool) bool { return slices.ContainsFunc(k.runs, f) }
	switch failure, _ := errors.AsType[*do.Error](s.err); {
	case errors.Is(s.err, do.ErrForgotten): // judged when it was said
	case errors.Is(s.err, do.ErrAbandoned) && (k.stranded || anyRun(func(r *run) bool { return r.process.dead })):
	case failure.Code == wire.Panic && anyRun(func(r *run) bool { return r.ending == panicked }):
	case errors.Is(s.err, do.ErrKeyReused) && slices.ContainsFunc(k.calls, func(c *call) bool { return c.amount != s.of.amount }):
	case w.storage == cramped && (errors.Is(s.err, do.ErrReplayed) || errors.Is(s.err, do.ErrOverloaded)):
	default:
		w.violate(k, staysUnknown, "%v: %v", s.of, s.err)
	}
}
