package sqlstore

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dogen/dogen/runtime/ledger"
)

// A group is kept small enough to commit in a few milliseconds, and to fit in
// PostgreSQL's table of locks.
const (
	maxGroup      = 128
	maxGroupBytes = 4 << 20
)

// maxYields bounds the wait between two groups. A yield costs far less than a commit.
const maxYields = 1000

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

	ctx      context.Context
	done     chan struct{}
	returned atomic.Bool // its caller no longer waits for done
}

// A Result is what [Config.Commit] leaves in a write.
type Result struct {
	// Record answers a claim.
	Record ledger.Record
	// Matched says that a renewal or a finish found its record.
	Matched bool
	// RetryAlone says that the write has to be made again, alone.
	RetryAlone bool
}

// Write makes one write, in the same transaction as the others that are
// waiting. If that fails, each of them is made again alone by its own caller,
// so a bad or blocked write harms no other. ctx must come from [Core.WithTimeout].
func (k *Core) Write(ctx context.Context, op Op, c ledger.Claim, outcome []byte) (Result, error) {
	w := &Write{Op: op, Claim: c, ctx: ctx}
	if op == Finish {
		// The write may still be in flight when its caller has given up.
		w.Outcome = append([]byte{}, outcome...)
	}
	if k.ctx.Err() != nil {
		return Result{}, errClosed
	}
	if k.queue.enqueue(w) {
		// Waking another goroutine would only delay a lone write.
		w.RetryAlone = k.Commit(ctx, func() []*Write { return []*Write{w} }, false) != nil
		k.queue.finishGroup(1)
	} else if err := k.await(w); err != nil {
		return Result{}, err
	}
	if !w.RetryAlone {
		return w.Result, nil
	}
	err := k.Commit(ctx, func() []*Write {
		w.Result = Result{}
		return []*Write{w}
	}, true)
	return w.Result, err
}

func (k *Core) await(w *Write) error {
	defer w.returned.Store(true)
	select {
	case <-w.done:
		return nil
	case <-w.ctx.Done():
		return w.ctx.Err()
	case <-k.ctx.Done():
		return errClosed
	}
}

// Claim performs a claim, with its timeout and its error, for a store whose
// [Config.Commit] answers every claim.
func (k *Core) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	if k.InTransaction(c.ID) {
		return ledger.Record{State: ledger.Running}, nil
	}
	ctx, cancel := k.WithTimeout(ctx)
	defer cancel()
	result, err := k.Write(ctx, Claim, c, nil)
	if err != nil {
		return ledger.Record{}, k.WrapError(ctx, err)
	}
	return result.Record, nil
}

// Change performs a Renew, a Finish or a Release, with its timeout and its error.
func (k *Core) Change(ctx context.Context, op Op, c ledger.Claim, outcome []byte) error {
	ctx, cancel := k.WithTimeout(ctx)
	defer cancel()
	result, err := k.Write(ctx, op, c, outcome)
	if err == nil && !result.Matched && op != Release {
		return ledger.ErrNotOwner
	}
	return k.WrapError(ctx, err)
}

// commitGroups has one group in flight at a time. No timer is needed: a group
// is whatever arrived during the commit before it.
func (k *Core) commitGroups() {
	for k.ctx.Err() == nil {
		select {
		case <-k.queue.wake:
			k.commitGroup()
		case <-k.ctx.Done():
		}
	}
}

func (k *Core) commitGroup() {
	ctx, cancel := k.WithTimeout(k.ctx)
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
		w.RetryAlone = w.RetryAlone || err != nil
		close(w.done)
	}
	// Let those callers run, so that their next writes join the next group.
	runtime.Gosched()
	for yields := 0; yields < maxYields && slices.ContainsFunc(group, (*Write).isAwaited); yields++ {
		runtime.Gosched()
	}
	k.queue.finishGroup(len(group))
}

func (w *Write) isAwaited() bool { return !w.returned.Load() }

// A queue holds the writes that wait for a commit. Renewals go first, so that a
// backlog cannot make a lease expire and let a claim in that backlog take over.
type queue struct {
	wake chan struct{} // starts the next group

	mu               sync.Mutex
	renewals, others []*Write
	inFlight         bool // always set while a write waits
	contended        bool // the last group had several writes
}

// enqueue adds w to the queue. If the store is idle it returns true instead, and
// the caller must commit w itself.
func (q *queue) enqueue(w *Write) (alone bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.inFlight {
		q.inFlight = true
		if !q.contended {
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

// finishGroup notes that the commit of a group has ended, and starts the next
// group if any write is waiting.
func (q *queue) finishGroup(size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.contended = size > 1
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
	for _, list := range []*[]*Write{&q.renewals, &q.others} {
		for len(*list) > 0 {
			if len(group) == maxGroup || size >= maxGroupBytes {
				return group
			}
			w := (*list)[0]
			(*list)[0], *list = nil, (*list)[1:]
			if w.ctx.Err() == nil {
				group = append(group, w)
				size += len(w.Outcome)
			}
		}
	}
	return group
}
