package flow

import (
	"context"
	"sync"
	"time"
)

// A race lets the branches of [First] see timers and signals that are overdue, as after an
// outage, in the order in which they fell due. Otherwise the quickest goroutine would win:
//
//	10:01  a signal is sent for branch 1, while no worker is up
//	10:05  the sleep of branch 2 is over
//	10:09  a worker comes. Branch 2 waits until branch 1 has returned, or has come to a
//	       step that is not overdue.
type race struct {
	mu      sync.Mutex
	behind  map[*branch]time.Time // that have not caught up: the time of its event, or zero while it runs
	won     bool
	changed chan struct{} // closed and replaced at each change
}

func newRace() *race { return &race{behind: map[*branch]time.Time{}, changed: make(chan struct{})} }

// enter must be called for all branches before any of them runs.
func (r *race) enter(b *branch) {
	r.behind[b], b.race = time.Time{}, r
}

func (r *race) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

// finish lets the losers go on, once they have been asked to cancel.
func (r *race) finish() { r.update(func() { r.won = true }) }

// reachPresent notes that nothing is overdue for b any more: it is about to wait, or to do real work.
func (b *branch) reachPresent() {
	if r := b.race; r != nil {
		r.update(func() { delete(r.behind, b) })
		b.race = nil
	}
}

// awaitTurn is called before b waits for an event that is due at a time, which is zero if
// that is not known. If it is overdue, awaitTurn returns once no other branch of b's race
// can have an earlier one, or has won.
func (b *branch) awaitTurn(due time.Time) {
	r := b.race
	if r == nil || due.IsZero() || due.After(time.Now()) {
		b.reachPresent()
		return
	}
	r.update(func() { r.behind[b] = due })
	defer b.applyCancel()
	giveUp, cancel := context.WithTimeout(b.execution.ctx, catchUpWait)
	defer cancel()
	for changed := r.takeTurn(b); changed != nil; changed = r.takeTurn(b) {
		select {
		case <-changed:
		case <-giveUp.Done():
			b.reachPresent()
			return
		}
	}
}

// takeTurn marks b as running if its event is the next. Otherwise it returns a channel that
// is closed when that may have changed.
func (r *race) takeTurn(b *branch) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.won {
		return nil
	}
	due := r.behind[b]
	for other, its := range r.behind {
		if its.Before(due) || its.Equal(due) && other.prefix < b.prefix {
			return r.changed
		}
	}
	r.behind[b] = time.Time{}
	return nil
}
