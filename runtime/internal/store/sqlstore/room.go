package sqlstore

import (
	"context"
	"slices"
	"sync"
)

// maxReserve is the most connections that a [Room] keeps from outermost transactions.
const maxReserve = 4

// A Room limits how many transactions hold connections of one pool, so that they
// cannot all end up waiting for one more. A method may need another connection for
// a read beside its transaction, or for a transactional call of its own.
//
// A transaction's depth is how many others are waiting for it. Each level of depth
// may take one connection more than the level before, and the last connection is
// for short statements. With a pool of 20:
//
//	depth                    0   1   2   3 or more
//	begins while fewer than  16  17  18  19         are open
//
// A place that falls free goes to the deepest waiter, whose end frees others.
type Room struct {
	size func() int

	mu      sync.Mutex
	open    int
	waiters [maxReserve][]chan struct{} // by depth, oldest first
}

// NewRoom returns a room for a pool. size returns the most connections that the
// pool has at present, or 0 if it has no limit.
func NewRoom(size func() int) *Room { return &Room{size: size} }

// fits reports whether a transaction may be open beside the given number of others.
func (r *Room) fits(others, depth int) bool {
	size := r.size()
	reserve := min(max(size/5, 2), maxReserve)
	return size == 0 || others == 0 || others < size-max(reserve-depth, 1)
}

// Enter waits for a place, which [Room.Leave] gives back.
func (r *Room) Enter(ctx context.Context, depth int) error {
	depth = min(depth, maxReserve-1)
	granted := make(chan struct{})
	r.mu.Lock()
	r.waiters[depth] = append(r.waiters[depth], granted)
	r.grant()
	r.mu.Unlock()
	select {
	case <-granted:
		return nil
	case <-ctx.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.waiters[depth], granted)
	if i < 0 { // granted meanwhile
		return nil
	}
	r.waiters[depth] = slices.Delete(r.waiters[depth], i, i+1)
	return ctx.Err()
}

// Leave gives a place back.
func (r *Room) Leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open--
	r.grant()
}

// Recheck lets in the waiters that fit, after the pool has grown.
func (r *Room) Recheck() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.grant()
}

// OverCapacity reports whether a transaction that has a place would not get it now,
// because the pool has shrunk.
func (r *Room) OverCapacity(depth int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.fits(r.open-1, depth)
}

func (r *Room) grant() {
	for depth := maxReserve - 1; depth >= 0; depth-- {
		for len(r.waiters[depth]) > 0 && r.fits(r.open, depth) {
			close(r.waiters[depth][0])
			r.waiters[depth] = r.waiters[depth][1:]
			r.open++
		}
	}
}
