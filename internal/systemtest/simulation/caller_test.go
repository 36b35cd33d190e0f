package simulation

import (
	"context"
	"fmt"
	"time"

	"github.com/dogen/dogen/runtime/do"
)

// A key is all that happened under one idempotency key. A random key has one
// call, and a chosen one may have several.
type key struct {
	method  method
	chosen  string // empty for a random key
	calls   []*call
	runs    []*run
	replies []*arrival // all that a server answered, whether or not a stub heard
	// stranded says that a claim was left with no process to free it.
	stranded bool

	settlements []*settlement
}

// A call is one use of a stub.
type call struct {
	number     int
	key        *key
	amount     int
	maxRetries int
	timeout    time.Duration
	link       *link
	skew       time.Duration // of the link when the call ended
	redoOf     *call         // the call that was settled as not run, if this is its redo

	began, ended time.Time
	mustEnd      time.Time // when its context ends; zero for never
	attempts     []*attempt
	result       string
	err          error
}

type callKey struct{}

func (c *call) String() string { return fmt.Sprintf("call %d (%s)", c.number, c.key.method.name) }

func (w *world) newKey(m method, chosen bool) *key {
	k := &key{method: m}
	if chosen || m.keyed || w.deploy != nil {
		k.chosen = fmt.Sprint("order-", len(w.keys))
	}
	w.keys = append(w.keys, k)
	return k
}

// planKey schedules the calls of a new key.
func (w *world) planKey() {
	k := w.newKey(pick(w, methods...), w.rand.IntN(4) == 0)
	n := 1
	if k.chosen != "" {
		n = min(1+w.rand.IntN(4), callsPerWorld-w.calls)
	}
	// Keys come in bursts, which is when a cramped ledger drops young records.
	const burst = 20 * time.Second
	at := w.upTo(storm-burst).Truncate(burst) + w.upTo(pick(w, time.Second, burst))
	for range n {
		w.calls++
		c := &call{number: w.calls, key: k}
		w.after(at, func() { w.call(c) })
		at = min(at+pick(w, w.shortDelay(), w.long()), storm-w.upTo(time.Second))
	}
}

func (w *world) call(c *call) {
	k, l := c.key, pick(w, w.links...)
	if c.redoOf != nil {
		l = c.redoOf.link
	}
	c.link = l
	c.began, c.amount, k.calls = time.Now(), 1, append(k.calls, c)
	if c.redoOf != nil {
		c.amount = c.origin().amount
	}
	c.maxRetries, c.timeout = pick(w, 0, 1, 4, 4, 10), pick(w, 500*time.Millisecond, 10*time.Second, time.Minute)
	opts := []do.ClientOption{do.MaxRetries(c.maxRetries), do.Timeout(c.timeout), do.Backoff(pick(w, 10*time.Millisecond, 500*time.Millisecond), 2*time.Second)}

	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), callKey{}, c))
	defer cancel()
	if k.chosen != "" && !k.method.keyed && (w.deploy == nil || w.rand.IntN(4) == 0) {
		ctx = do.WithKey(ctx, k.chosen)
	}
	patience := w.upTo(pick(w, 100*time.Millisecond, 5*time.Second))
	switch w.draw(k, callerFaults) {
	case cancels:
		c.mustEnd = c.began.Add(patience)
		w.after(patience, cancel)
	case hasDeadline:
		c.mustEnd = c.began.Add(patience)
		var stop func()
		ctx, stop = context.WithDeadline(ctx, c.mustEnd)
		defer stop()
	case impatient:
		opts = append(opts, do.AttemptTimeout(patience))
	case otherArgs:
		c.amount = 2
	case clockFast:
		l.skew = pick(w, w.long(), w.long(), w.upTo(48*time.Hour)).Truncate(time.Microsecond)
	case clockSlow:
		l.skew = -pick(w, w.long(), w.long(), w.upTo(48*time.Hour)).Truncate(time.Microsecond)
	}

	if c.redoOf != nil {
		ctx = do.Redo(ctx, ticketOf(c.redoOf))
	}
	var result string
	var err error
	stub := w.newStub(c, l.transport, opts)
	w.unlocked(func() { result, err = k.method.call(stub, ctx, k.chosen, c.amount) })
	c.result, c.err, c.ended = result, err, time.Now()
	w.note(k, "%v returns %q, %v", c, result, err)
	c.skew = l.skew
	w.settleUnknown(c)
}

// callAfterFaults checks that the faults have left nothing behind. Each method works,
// whatever the caller's clock says, and so does each chosen key that never ran.
func (w *world) callAfterFaults() {
	var keys []*key
	for _, k := range w.keys {
		if k.chosen != "" && len(k.runs) == 0 && !k.stranded && len(k.settlements) == 0 {
			keys = append(keys, k)
			w.seen[usedAfterAll]++
		}
	}
	for _, m := range methods {
		keys = append(keys, w.newKey(m, false))
	}
	for i, k := range keys {
		if w.storage == cramped {
			w.sleep(2 * w.keepsChosen)
		}
		c := &call{number: w.calls + i + 1, key: k}
		if w.call(c); c.err != nil {
			w.violate(k, failsWithoutFault, "%v: %v", c, c.err)
		}
	}
}
