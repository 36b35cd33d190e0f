package sqlstore

import (
	"context"
	"runtime"
	"sync"

	"github.com/dogen/dogen/runtime/ledger"
)

// A group is kept small enough to commit in a few milliseconds, and to fit in
// PostgreSQL's table of locks.
const (
	maxGroup      = 128
	maxGroupBytes = 4 << 20
)

// An Op is one of the four methods of [ledger.Ledger].
type Op int

// The operations.
const (
	Claim Op = iota
	Renew
	Finish
	Release
)

// A Write is one operation on its way to the store.
type Write struct {
	Op      Op
	Claim   ledger.Claim
	Outcome []byte // never nil with Finish, since NULL means unfinished
	Result

	ctx  context.Context
	done chan struct{}
}

// A Result is what [Config.Commit] leaves in a write.
type Result struct {
	// Record answers a claim.
	Record ledger.Record
	// Matched says that a renewal or a finish found its record.
	Matched bool
	// Skipped says that the write has to be made again, alone.
	Skipped bool
}

// Write makes one write, in the same transaction as the others that are
// waiting. If that fails, each of them is made again alone by its own caller,
// so a bad or blocked write harms no other. ctx must come from [Core.Bound].
func (k *Core) Write(ctx context.Context, op Op, c ledger.Claim, outcome []byte) (Result, error) {
	w := &Write{Op: op, Claim: c, ctx: ctx}
	if op == Finish {
		// The write may still be in flight when its caller has given up.
		w.Outcome = append([]byte{}, outcome...)
	}
	if k.life.Err() != nil {
		return Result{}, errClosed
	}
	if k.queue.join(w) {
		// Waking another goroutine would only delay a lone write.
		w.Skipped = k.Commit(ctx, func() []*Write { return []*Write{w} }, false) != nil
		k.queue.landed(1)
	} else {
		select {
		case <-w.done:
		case <-ctx.Done():
			return Result{}, ctx.Err()
		case <-k.life.Done():
			return Result{}, errClosed
		}
	}
	if !w.Skipped {
		return w.Result, nil
	}
	err := k.Commit(ctx, func() []*Write {
		w.Result = Result{}
		return []*Write{w}
	}, true)
	return w.Result, err
}

// Change does the whole of a Renew, a Finish or a Release.
func (k *Core) Change(ctx context.Context, op Op, c ledger.Claim, outcome []byte) error {
	ctx, cancel := k.Bound(ctx)
	defer cancel()
	result, err := k.Write(ctx, op, c, outcome)
	if err == nil && !result.Matched && op != Release {
		return ledger.ErrNotOwner
	}
	return k.Explain(ctx, err)
}

// commitGroups has one group in flight at a time. No timer is needed: a group
// is whatever arrived during the commit before it.
func (k *Core) commitGroups() {
	for k.life.Err() == nil {
		select {
		case <-k.queue.wake:
			k.commitGroup()
		case <-k.life.Done():
		}
	}
}

func (k *Core) commitGroup() {
	ctx, cancel := k.Bound(k.life)
	defer cancel()
	var group []*Write
	take := func() []*Write {
		group = k.queue.take()
		return group
	}
	err := k.Commit(ctx, take, false)
	if err != nil && group == nil {
		take()
	}
	for _, w := range group {
		w.Skipped = w.Skipped || err != nil
		close(w.done)
	}
	runtime.Gosched() // lets those callers join the next group
	k.queue.landed(len(group))
}

// A queue holds the writes that wait. Renewals go first: a lease must not lapse
// because of a backlog, least of all to a claim in that backlog.
type queue struct {
	wake chan struct{} // starts the next group

	mu               sync.Mutex
	renewals, others []*Write
	inFlight         bool // always set while a write waits
	crowded          bool // the last group had several writes
}

// join queues w, unless it is alone. Then its caller must commit it.
func (q *queue) join(w *Write) (alone bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.inFlight {
		q.inFlight = true
		if !q.crowded {
			return true
		}
		q.wake <- struct{}{}
	}
	w.done = make(chan struct{})
	if w.Op == Renew {
		q.renewals = append(q.renewals, w)
	} else {
		q.others = append(q.others, w)
	}
	return false
}

// landed ends the flight of a group, and starts the next if there is one.
func (q *queue) landed(size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.crowded = size > 1
	if q.inFlight = len(q.renewals)+len(q.others) > 0; q.inFlight {
		q.wake <- struct{}{}
	}
}

// take removes the next group, leaving out writes whose callers have gone.
func (q *queue) take() []*Write {
	q.mu.Lock()
	defer q.mu.Unlock()
	group := make([]*Write, 0, min(len(q.renewals)+len(q.others), maxGroup))
	size := 0
	for _, line := range []*[]*Write{&q.renewals, &q.others} {
		for len(*line) > 0 {
			if len(group) == maxGroup || size >= maxGroupBytes {
				return group
			}
			w := (*line)[0]
			(*line)[0], *line = nil, (*line)[1:]
			if w.ctx.Err() == nil {
				group = append(group, w)
				size += len(w.Outcome)
			}
		}
	}
	return group
}
