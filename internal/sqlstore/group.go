package sqlstore

import (
	"context"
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
	w := &Write{Op: op, Claim: c, ctx: ctx, done: make(chan struct{})}
	if op == Finish {
		// The write may still be in flight when its caller has given up.
		w.Outcome = append([]byte{}, outcome...)
	}
	if k.life.Err() != nil {
		return Result{}, errClosed
	}
	k.queue.add(w)
	select {
	case <-w.done:
	case <-ctx.Done():
		return Result{}, ctx.Err()
	case <-k.life.Done():
		return Result{}, errClosed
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
	if !k.queue.waiting() {
		return
	}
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
}

// A queue holds the writes that wait. Renewals go first: a lease must not lapse
// because of a backlog, least of all to a claim in that backlog.
type queue struct {
	wake chan struct{}

	mu               sync.Mutex
	renewals, others []*Write
}

func (q *queue) add(w *Write) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.Op == Renew {
		q.renewals = append(q.renewals, w)
	} else {
		q.others = append(q.others, w)
	}
	q.signal()
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) waiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.renewals)+len(q.others) > 0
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
				q.signal()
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
