package admit

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// keepLease renews c's lease until stop is called. The context ends early if the
// record passes to another owner. A call that is over within a third of its
// lease costs a timer and no goroutine.
func (a *Admitter) keepLease(ctx context.Context, c ledger.Claim) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var (
		mu      sync.Mutex
		timer   *time.Timer
		stopped bool
	)
	renew := func() {
		bounded, release := a.bounded(ctx)
		err := a.ledger.Renew(bounded, c)
		release()
		mu.Lock()
		defer mu.Unlock()
		switch {
		case stopped:
		case errors.Is(err, ledger.ErrNotOwner):
			cancel(err)
		case err != nil:
			a.logFailure(ctx, err)
			timer.Reset(c.Lease / 10)
		default:
			timer.Reset(c.Lease / 3)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(c.Lease/3, renew)
	return ctx, func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
		cancel(nil)
	}
}
