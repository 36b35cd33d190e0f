package admit

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/ledger"
)

// lateOutcomes are the records whose method has returned before its outcome was known.
type lateOutcomes struct {
	count    atomic.Int64
	recorded sync.Map // from a ledger.Digest to a channel that is closed then
}

// wait keeps a replay from being told "in progress" after its caller has had the reply.
func (l *lateOutcomes) wait(ctx context.Context, id ledger.Digest) {
	if l.count.Load() == 0 {
		return
	}
	if recorded, ok := l.recorded.Load(id); ok {
		select {
		case <-recorded.(chan struct{}):
		case <-ctx.Done():
		}
	}
}

// finishLate records an outcome once it is known. Until then the call keeps its
// lease and its place inside the gate, so a shutdown waits for it.
func (a *Admitter) finishLate(ctx context.Context, c ledger.Claim, outcome func() wire.Outcome) {
	recorded := make(chan struct{})
	a.late.recorded.Store(c.ID, recorded)
	a.late.count.Add(1)
	a.state.Add(1)
	go func() {
		defer a.Leave()
		defer a.keepLease(context.WithoutCancel(ctx), c).stop()
		_ = a.writeOrKeepTrying(ctx, pendingWrite{claim: c, finish: true, outcome: a.stored(outcome())}) // the caller has its reply
		a.late.recorded.Delete(c.ID)
		a.late.count.Add(-1)
		close(recorded)
	}()
}
