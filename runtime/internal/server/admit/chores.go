package admit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// A chore is a write that the ledger is owed: to finish a claim, or to free one.
type chore struct {
	claim   ledger.Claim
	finish  bool
	outcome []byte
}

func (c *chore) size() int64 { return 256 + int64(len(c.outcome)) }

// write does a chore once.
func (a *Admitter) write(ctx context.Context, c *chore) error {
	if !c.finish {
		return a.ledger.Release(ctx, c.claim)
	}
	err := a.ledger.Finish(ctx, c.claim, c.outcome)
	if errors.Is(err, ledger.ErrFull) && len(c.outcome) > 0 {
		return a.ledger.Finish(ctx, c.claim, nil) // a replay then learns at least that the call ran
	}
	return err
}

// writeOrKeepTrying does a chore now. If that fails it returns the error, and
// the chore is tried again in the background.
func (a *Admitter) writeOrKeepTrying(ctx context.Context, c chore) error {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	err := a.write(ctx, &c)
	if err != nil {
		a.logFailure(ctx, err)
		if !errors.Is(err, ledger.ErrNotOwner) {
			a.chores.add(c)
		}
	}
	return err
}

const (
	maxChoreBytes   = 64 << 20
	firstChorePause = 50 * time.Millisecond
	lastChorePause  = 2 * time.Second
)

// chores are the writes that failed. A timer works through them, oldest first,
// so no goroutine lingers while the store is down.
type chores struct {
	do   func(context.Context, *chore) error
	size atomic.Int64 // of all that are owed

	mu     sync.Mutex
	owed   map[ledger.Digest][]*chore
	order  []ledger.Digest
	timer  *time.Timer // set while a pass is due or under way
	pause  time.Duration
	closed bool
}

func (cs *chores) add(c chore) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.owed == nil {
		cs.owed = map[ledger.Digest][]*chore{}
	}
	cs.owed[c.claim.ID] = append(cs.owed[c.claim.ID], &c)
	cs.order = append(cs.order, c.claim.ID)
	cs.size.Add(c.size())
	if cs.timer == nil && !cs.closed {
		cs.pause = firstChorePause
		cs.timer = time.AfterFunc(cs.pause, cs.pass)
	}
}

// makeWay does what is owed on a record before it is claimed again, so that a
// retry is not refused as the duplicate of a claim that never ran.
func (cs *chores) makeWay(ctx context.Context, id ledger.Digest) error {
	switch size := cs.size.Load(); {
	case size == 0:
		return nil
	case size > maxChoreBytes:
		return errors.New("too many earlier writes are still owed to it")
	}
	return cs.settle(ctx, id)
}

func (cs *chores) settle(ctx context.Context, id ledger.Digest) error {
	cs.mu.Lock()
	owed := slices.Clone(cs.owed[id])
	cs.mu.Unlock()
	for _, c := range owed {
		if err := cs.do(ctx, c); err != nil && !errors.Is(err, ledger.ErrNotOwner) {
			return err
		}
		cs.mu.Lock()
		if i := slices.Index(cs.owed[id], c); i >= 0 {
			cs.size.Add(-c.size())
			if cs.owed[id] = slices.Delete(cs.owed[id], i, i+1); len(cs.owed[id]) == 0 {
				delete(cs.owed, id)
			}
		}
		cs.mu.Unlock()
	}
	return nil
}

// settleAll works until nothing is owed or a write fails. That one goes to the
// back, so that it cannot hold up the rest.
func (cs *chores) settleAll(ctx context.Context) error {
	for {
		cs.mu.Lock()
		if len(cs.order) == 0 {
			cs.mu.Unlock()
			return nil
		}
		id := cs.order[0]
		cs.mu.Unlock()

		bounded, cancel := context.WithTimeout(ctx, ledgerTimeout)
		err := cs.settle(bounded, id)
		cancel()

		cs.mu.Lock()
		if len(cs.order) > 0 && cs.order[0] == id { // Close may be working beside the timer
			cs.order = cs.order[1:]
			if len(cs.owed[id]) > 0 {
				cs.order = append(cs.order, id)
			}
		}
		cs.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (cs *chores) pass() {
	_ = cs.settleAll(context.Background()) // the failure was logged when the chore was added
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed || len(cs.order) == 0 {
		cs.timer = nil
		return
	}
	cs.pause = min(2*cs.pause, lastChorePause)
	cs.timer.Reset(cs.pause)
}

func (cs *chores) close(ctx context.Context) error {
	cs.mu.Lock()
	cs.closed = true
	if cs.timer != nil {
		cs.timer.Stop()
	}
	cs.mu.Unlock()
	if err := cs.settleAll(ctx); err != nil {
		return fmt.Errorf("some claims could not be freed or finished, so their keys stay used: %w", err)
	}
	return nil
}
