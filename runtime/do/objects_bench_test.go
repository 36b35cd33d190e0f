package do_test

import (
	"context"
	"runtime"
	"strconv"
	"testing"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// BenchmarkManyObjects calls 1,000,000 names once each, and compares the live heap
// then with that after 100,000. The ledger is small, so it is full by then too.
func BenchmarkManyObjects(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		open := func(context.Context, string) (probe.Counter, error) { return new(probe.Count), nil }
		d := probe.NewCounterObjects(open, ledger.NewMemory(ledger.MaxBytes(4<<20)))
		counters := probe.NewCounterNamespace(do.InProcess(d))
		var early float64
		for i := 1; i <= 1_000_000; i++ {
			if _, err := counters.GetByName(strconv.Itoa(i)).Bump(context.Background()); err != nil {
				b.Fatal(err)
			}
			if i == 100_000 {
				early = heap()
			}
		}
		b.ReportMetric(heap()/early, "late/early-heap")
		b.ReportMetric(early/(1<<20), "early-MiB")
		if err := d.Shutdown(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
