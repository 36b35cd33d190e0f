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

// A pendingWrite is a write that the ledger is owed: to finish a claim, or to free one.
type pendingWrite struct {
	claim   ledger.Claim
	finish  bool
	outcome []byte
}

func (c *pendingWrite) size() int64 { return 256 + int64(len(c.outcome)) }

// write makes a write once.
func (a *Admitter) write(ctx context.Context, c *pendingWrite) error {
	if !c.finish {
		return a.ledger.Release(ctx, c.claim)
	}
	err := a.ledger.Finish(ctx, c.claim, c.outcome)
	if errors.Is(err, ledger.ErrFull) && len(c.outcome) > 0 {
		return a.ledger.Finish(ctx, c.claim, nil) // a replay then learns at least that the call ran
	}
	return err
}

// writeOrKeepTrying makes a write now. If that fails it returns the error, and
// the write is tried again in the background.
func (a *Admitter) writeOrKeepTrying(ctx context.Context, c pendingWrite) error {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	err := a.write(ctx, &c)
	if err != nil {
		a.logFailure(ctx, err)
		if !errors.Is(err, ledger.ErrNotOwner) {
			a.pending.add(c)
		}
	}
	return err
}

const (
	maxPendingBytes = 64 << 20
	firstFlushPause = 50 * time.Millisecond
	lastFlushPause  = 2 * time.Second
)

// pendingWrites are the writes that failed. A timer works through them, oldest first,
// so no goroutine lingers while the store is down.
type pendingWrites struct {
	write func(context.Context, *pendingWrite) error
	size  atomic.Int64 // of all that are owed

	mu     sync.Mutex
	owed   map[ledger.Digest][]*pendingWrite
	order  []ledger.Digest
	timer  *time.Timer // set while a pass is due or under way
	pause  time.Duration
	closed bool
}

func (ws *pendingWrites) add(c pendingWrite) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.owed == nil {
		ws.owed = map[ledger.Digest][]*pendingWrite{}
	}
	ws.owed[c.claim.ID] = append(ws.owed[c.claim.ID], &c)
	ws.order = append(ws.order, c.claim.ID)
	ws.size.Add(c.size())
	if ws.timer == nil && !ws.closed {
		ws.pause = firstFlushPause
		ws.timer = time.AfterFunc(ws.pause, ws.flushOnTimer)
	}
}

// flushBeforeClaim does what is owed on a record before it is claimed again, so that a
// retry is not refused as the duplicate of a claim that never ran.
func (ws *pendingWrites) flushBeforeClaim(ctx context.Context, id ledger.Digest) error {
	switch size := ws.size.Load(); {
	case size == 0:
		return nil
	case size > maxPendingBytes:
		return errors.New("too many earlier writes are still owed to it")
	}
	return ws.flush(ctx, id)
}

func (ws *pendingWrites) flush(ctx context.Context, id ledger.Digest) error {
	ws.mu.Lock()
	owed := slices.Clone(ws.owed[id])
	ws.mu.Unlock()
	for _, c := range owed {
		if err := ws.write(ctx, c); err != nil && !errors.Is(err, ledger.ErrNotOwner) {
			return err
		}
		ws.mu.Lock()
		if i := slices.Index(ws.owed[id], c); i >= 0 {
			ws.size.Add(-c.size())
			if ws.owed[id] = slices.Delete(ws.owed[id], i, i+1); len(ws.owed[id]) == 0 {
				delete(ws.owed, id)
			}
		}
		ws.mu.Unlock()
	}
	return nil
}

// flushAll works until nothing is owed or a write fails. That one goes to the
// back, so that it cannot hold up the rest.
func (ws *pendingWrites) flushAll(ctx context.Context) error {
	for {
		ws.mu.Lock()
		if len(ws.order) == 0 {
			ws.mu.Unlock()
			return nil
		}
		id := ws.order[0]
		ws.mu.Unlock()

		bounded, cancel := context.WithTimeout(ctx, ledgerTimeout)
		err := ws.flush(bounded, id)
		cancel()

		ws.mu.Lock()
		if len(ws.order) > 0 && ws.order[0] == id { // Close may be working beside the timer
			ws.order = ws.order[1:]
			if len(ws.owed[id]) > 0 {
				ws.order = append(ws.order, id)
			}
		}
		ws.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (ws *pendingWrites) flushOnTimer() {
	_ = ws.flushAll(context.Background()) // the failure was logged when the write was added
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.closed || len(ws.order) == 0 {
		ws.timer = nil
		return
	}
	ws.pause = min(2*ws.pause, lastFlushPause)
	ws.timer.Reset(ws.pause)
}

func (ws *pendingWrites) close(ctx context.Context) error {
	ws.mu.Lock()
	ws.closed = true
	if ws.timer != nil {
		ws.timer.Stop()
	}
	ws.mu.Unlock()
	if err := ws.flushAll(ctx); err != nil {
		return fmt.Errorf("some claims could not be freed or finished, so their keys stay used: %w", err)
	}
	return nil
}
