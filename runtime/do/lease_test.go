package do_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// The calls overlap, and end before their first renewal, at it, or after many.
func TestEveryRunningCallKeepsItsLease(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		store := ledger.NewMemory()
		impl := &probe.Impl{Do: func(_ context.Context, seconds int) (int, error) {
			time.Sleep(time.Duration(seconds) * time.Second)
			return seconds, nil
		}}
		client := probe.NewProbeClient(do.InProcess(probe.NewProbeDispatcher(impl, store, do.Lease(3*time.Second))))
		var calls sync.WaitGroup
		for n := range 100 {
			if n < 40 && n%20 < 8 { // with a gap in which no lease waits for its first renewal
				calls.Go(func() {
					if _, err := client.Stored(t.Context(), []int{0, 10, 1, 7}[n%4]); err != nil {
						t.Error(err)
					}
				})
			}
			time.Sleep(300 * time.Millisecond)
			leased, err := store.Leased(t.Context(), 100)
			if err != nil || n == 10 && len(leased) == 0 || slices.ContainsFunc(leased, func(e ledger.Entry) bool { return e.State != ledger.Running }) {
				t.Errorf("after step %d: %+v, %v", n, leased, err)
			}
		}
		calls.Wait()
	})
}
