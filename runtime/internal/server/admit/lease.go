package admit

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// A lease is the claim of a running call, which is renewed until the call ends.
type lease struct {
	admitter *Admitter
	claim    ledger.Claim
	ctx      context.Context
	cancel   context.CancelCauseFunc

	// The queue's lock guards the rest.
	due        time.Time // of the first renewal
	prev, next *lease    // nil once it has left the queue
	timer      *time.Timer
	stopped    bool
}

// A leaseQueue holds the leases that wait for their first renewal, oldest first. They
// share one timer. Most calls end long before, and setting a timer for each would
// wake another thread each time.
type leaseQueue struct {
	mu    sync.Mutex
	ring  lease // before the first and after the last
	armed bool
}

// keepLease renews c's lease until stop is called. Its context ends then, or early if
// the record passes to another owner.
func (a *Admitter) keepLease(ctx context.Context, c ledger.Claim) *lease {
	l, q := &lease{admitter: a, claim: c}, &a.leases
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.armed {
		q.armed, q.ring.prev, q.ring.next = true, &q.ring, &q.ring
		time.AfterFunc(c.Lease/3, q.startRenewals)
	}
	l.due, l.prev, l.next = time.Now().Add(c.Lease/3), q.ring.prev, &q.ring
	l.prev.next, l.next.prev = l, l
	return l
}

// startRenewals gives each lease that is due a timer of its own.
func (q *leaseQueue) startRenewals() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for l := q.ring.next; l != &q.ring; l = q.ring.next {
		if wait := time.Until(l.due); wait > 0 {
			time.AfterFunc(wait, q.startRenewals)
			return
		}
		l.leaveQueue()
		l.timer = time.AfterFunc(0, l.renew)
	}
	q.armed = false
}

func (l *lease) leaveQueue() {
	l.prev.next, l.next.prev = l.next, l.prev
	l.prev, l.next = nil, nil
}

func (l *lease) renew() {
	a := l.admitter
	bounded, release := a.bounded(l.ctx)
	err := a.ledger.Renew(bounded, l.claim)
	release()

	a.leases.mu.Lock()
	stopped := l.stopped
	switch {
	case stopped || errors.Is(err, ledger.ErrNotOwner):
	case err != nil:
		l.timer.Reset(l.claim.Lease / 10)
	default:
		l.timer.Reset(l.claim.Lease / 3)
	}
	a.leases.mu.Unlock() // other calls must not wait for the log

	switch {
	case stopped || err == nil:
	case errors.Is(err, ledger.ErrNotOwner):
		l.cancel(err)
	default:
		a.logFailure(l.ctx, err)
	}
}

func (l *lease) stop() {
	q := &l.admitter.leases
	q.mu.Lock()
	if l.stopped = true; l.timer != nil {
		l.timer.Stop()
	} else {
		l.leaveQueue()
	}
	q.mu.Unlock()
	l.cancel(nil)
}
