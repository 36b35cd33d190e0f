package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
)

// A violationKind is a way to break the promise.
type violationKind string

const (
	ranTwice          violationKind = "ran twice"
	ranAfterAll       violationKind = "ErrNotRun, and it ran"
	wrongOutcome      violationKind = "an outcome that no such run had"
	replaysDiffer     violationKind = "two outcomes for one key"
	noClass           violationKind = "a failure without exactly one class"
	tooManySends      violationKind = "an attempt that the policy forbids"
	changedAttempt    violationKind = "attempts differ in key or body"
	neverEnded        violationKind = "a call did not end"
	failsWithoutFault violationKind = "a call failed with no fault"
)

type violation struct {
	key    *key
	kind   violationKind
	detail string
}

func (w *world) violate(k *key, b violationKind, format string, args ...any) {
	w.found = append(w.found, violation{k, b, fmt.Sprintf(format, args...)})
}

// An ending is how a run or a call ended.
type ending string

const (
	succeeded     ending = "success"
	declaredError ending = "declared error"
	otherError    ending = "other error"
	cutOff        ending = "the error of a method that was cut off"
	panicked      ending = "panic"
	notRun        ending = "ErrNotRun"
	unknownRan    ending = "ErrOutcomeUnknown, and it ran"
	unknownNotRun ending = "ErrOutcomeUnknown, and it did not run"
)

// What else a simulation must come across to mean anything.
const (
	fenced       = "a replaced owner is refused"
	contextEnded = "a method's context ends under it"
	takenOver    = "a retryable method runs again after trouble"
	replayed     = "a stored outcome is replayed"
	staleInDoubt = "stale while in doubt"
	restamped    = "success after a new stamp"
	usedAfterAll = "a key that never ran is used once the faults stop"
)

var causes = []error{do.ErrReplayed, do.ErrKeyReused, do.ErrOverloaded, context.Canceled, context.DeadlineExceeded}

// judge holds the whole history to the promise. It comes last, so that "did not
// run" is checked after every stray request has landed.
func (w *world) judge() {
	for _, k := range w.keys {
		if w.deploy != nil {
			w.judgeDeploy(k)
		} else {
			w.judgeRuns(k)
			w.judgeReplies(k)
			w.judgeSettlements(k)
		}
		for _, c := range k.calls {
			w.judgeAttempts(c)
			w.judgeEnding(c)
		}
	}
}

func (w *world) judgeRuns(k *key) {
	if k.method.retryable && !k.method.stored {
		return
	}
	for i, second := range k.runs {
		for _, first := range k.runs[:i] {
			if k.method.retryable && (first.interrupted() || slices.Contains(second.rivals, first)) {
				w.seen[takenOver]++
			} else if !w.allowsBothRuns(first, second) {
				w.violate(k, ranTwice, "%s by %v, and %s by %v", first.name, first.attempt, second.name, second.attempt)
			}
		}
	}
}

var runName = regexp.MustCompile(`run \d+`)

// runIn returns the run of k that a result or an error names, or nil.
func (k *key) runIn(text string) *run {
	name := runName.FindString(text)
	if i := slices.IndexFunc(k.runs, func(r *run) bool { return r.name == name }); i >= 0 {
		return k.runs[i]
	}
	return nil
}

// judgeReplies checks that replays agree, the ones that were lost too.
func (w *world) judgeReplies(k *key) {
	if !k.method.stored {
		return
	}
	given := map[*run][]byte{}
	var runs []*run
	for _, a := range k.replies {
		if a.reply.Replayed {
			w.seen[replayed]++
		}
		r := k.runIn(string(a.reply.Body))
		if r == nil || k.method.retryable && r.interrupted() && !a.reply.Replayed { // it gave its key back
			continue
		}
		if body, ok := given[r]; ok {
			if !bytes.Equal(body, a.reply.Body) {
				w.violate(k, replaysDiffer, "%s, and %s", body, a.reply.Body)
			}
			continue
		}
		for _, other := range runs {
			if !w.allowsBothRuns(other, r) {
				w.violate(k, replaysDiffer, "%s, and %s", other.name, r.name)
			}
		}
		given[r], runs = a.reply.Body, append(runs, r)
	}
}

func (w *world) judgeAttempts(c *call) {
	if len(c.attempts) == 0 && c.redoOf != nil && c.amount != c.origin().amount {
		return // its ticket is for other arguments
	}
	retries, free := 0, 1
	for i, a := range c.attempts[1:] {
		last := c.attempts[i]
		if a.original.Key != last.original.Key || !bytes.Equal(a.original.Body, last.original.Body) {
			w.violate(c.key, changedAttempt, "%v", a)
		}
		if last.code == wire.Stale && free > 0 {
			if free--; c.err == nil {
				w.seen[restamped]++
			}
		} else {
			retries++
		}
		if retries > c.maxRetries || a.sent.Sub(c.began) > c.timeout {
			w.violate(c.key, tooManySends, "%v, with maxRetries %d and timeout %v", a, c.maxRetries, c.timeout)
		}
	}
	if !c.mustEnd.IsZero() && c.ended.After(c.mustEnd) {
		w.violate(c.key, neverEnded, "%v outlived its context by %v", c, c.ended.Sub(c.mustEnd))
	}
}

func (w *world) judgeEnding(c *call) {
	failure, ok := errors.AsType[*do.Error](c.err)
	if !ok {
		w.judgeOutcome(c)
		return
	}
	for _, cause := range causes {
		if errors.Is(c.err, cause) {
			w.seen["cause: "+cause.Error()]++
		}
	}
	k := c.key
	own := slices.DeleteFunc(slices.Clone(k.runs), func(r *run) bool { return r.call != c })
	switch didNot := errors.Is(c.err, do.ErrNotRun); {
	case didNot == errors.Is(c.err, do.ErrOutcomeUnknown), !didNot && errors.Is(c.err, ErrDeclined):
		w.violate(k, noClass, "%v: %v", c, c.err)
	case didNot:
		w.seen[string(notRun)]++
		for _, r := range own {
			if r.repeated {
				w.seen[string(refusedCopy)]++
			} else {
				w.violate(k, ranAfterAll, "%s by %v", r.name, r.attempt)
			}
		}
	case failure.Code == wire.Panic:
		w.seen[string(panicked)]++
		if !slices.ContainsFunc(k.runs, func(r *run) bool { return r.ending == panicked }) {
			w.violate(k, wrongOutcome, "%v: %v", c, c.err)
		}
	case len(own) > 0:
		w.seen[string(unknownRan)]++
	default:
		w.seen[string(unknownNotRun)]++
	}
	if failure.InDoubt && failure.Code == wire.Stale {
		w.seen[staleInDoubt]++
	}
}

// judgeOutcome checks a call that got the method's own answer.
func (w *world) judgeOutcome(c *call) {
	text, got := c.result, succeeded
	switch {
	case c.err == nil:
	case errors.Is(c.err, ErrDeclined):
		text, got = c.err.Error(), declaredError
	case errors.Is(c.err, do.ErrOutcomeUnknown):
		text, got = c.err.Error(), cutOff
	default:
		text, got = c.err.Error(), otherError
	}
	w.seen[string(got)]++
	k := c.key
	r := k.runIn(text)
	if r == nil || r.ending != got || r.amount != c.amount || r.call != c && !k.method.stored && w.deploy == nil || errors.Is(c.err, do.ErrNotRun) {
		w.violate(k, wrongOutcome, "%v: %s", c, text)
	}
}

// describe returns a violation with the lines of the trace that bear on it.
func (w *world) describe(v violation) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n%v\n", v.kind, v.detail, w.trace[0])
	from, to := v.key.calls[0].began.Sub(w.began), time.Duration(0)
	for _, e := range w.trace {
		if e.key == v.key {
			to = e.at
		}
	}
	for _, e := range w.trace {
		if e.key == v.key || e.key == nil && from <= e.at && e.at <= to && strings.HasSuffix(e.format, "starts") {
			fmt.Fprintln(&b, e)
		}
	}
	return b.String()
}
