//go:build race

package fakeclock

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
)

var (
	mu      sync.Mutex
	running int // bubbles
	procs   int // GOMAXPROCS before the first of them
)

// Test is [synctest.Test] on one processor. A bubble's timers share one race context, and the
// detector crashes when two processors fire them at once (https://go.dev/issue/78156). It finds
// races by what orders two accesses, so it does not need them to be simultaneous.
func Test(t *testing.T, test func(*testing.T)) {
	mu.Lock()
	if running++; running == 1 {
		procs = runtime.GOMAXPROCS(1)
	}
	mu.Unlock()
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		if running--; running == 0 {
			runtime.GOMAXPROCS(procs)
		}
	}()
	synctest.Test(t, test)
}
