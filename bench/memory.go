package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dogen/dogen/bench/shop"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

const million = 1_000_000

// fullLedger returns a memory ledger in the state that a busy server's is in, and
// its slowest: each new key pushes an old one out.
func fullLedger() *ledger.Memory {
	store := ledger.NewMemory()
	repeat(inProcess(store).calls[small], manyCallers, million)
	return store
}

func inProcess(store ledger.Ledger) contestant {
	return ofShop("in process", shop.NewShopClient(do.InProcess(shop.NewShopDispatcher(shop.Impl{}, store))), func() {})
}

// repeat makes n calls in all.
func repeat(call func(context.Context) error, callers int, n int64) {
	var made atomic.Int64
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for made.Add(1) <= n {
				check(call(context.Background()))
			}
		})
	}
	group.Wait()
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func mebibytes(n float64) string { return fmt.Sprintf("%.1f", n/(1<<20)) }

// memory follows the heap through ten million calls. While the ledger fills it
// looks often, because an index that has just doubled costs the most for each key.
func (r *report) memory() {
	const step, holds = 25_000, 900_000
	c := dogen(nameSocket, ledger.NewMemory(), overSocket)
	defer c.stop()
	repeat(c.calls[small], manyCallers, 1000) // opens the connection
	empty := liveHeap()

	var perKey, heaps []float64
	for keys := step; keys <= million; keys += step {
		if repeat(c.calls[small], manyCallers, step); keys <= holds {
			perKey = append(perKey, (liveHeap()-empty)/float64(keys))
		}
	}
	columns, cells := []string{"calls, in millions"}, []string{"live heap, MiB"}
	for n := 1; n <= 10; n++ {
		if n > 1 {
			repeat(c.calls[small], manyCallers, million)
		}
		heaps = append(heaps, liveHeap()-empty)
		columns, cells = append(columns, fmt.Sprint(n)), append(cells, mebibytes(heaps[n-1]))
	}
	table("The memory ledger over ten million calls", columns...)
	row(cells...)
	fmt.Printf("\nWhile it fills, a key takes %.0f to %.0f bytes.\n", slices.Min(perKey), slices.Max(perKey))
	r.atMost("memory ledger: bytes for a key, at worst", slices.Max(perKey), 150)
	r.atMost("memory ledger: largest heap over that at one million calls", slices.Max(heaps)/heaps[0], 1.05)
}
