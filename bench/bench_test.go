package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dogen/dogen/runtime/ledger"
)

// Each call checks its own answer.
func TestEveryContestantAnswers(t *testing.T) {
	contestants := allContestants(ledger.NewMemory())
	defer stopAll(contestants)
	for _, c := range contestants {
		for w := range workloads {
			if err := c.calls[w](t.Context()); err != nil {
				t.Errorf("%s, %v: %v", c.name, w, err)
			}
		}
	}
}

// BenchmarkCall runs one contestant alone, for a profile. With -short the ledger starts empty.
func BenchmarkCall(b *testing.B) {
	store := ledger.NewMemory()
	if !testing.Short() {
		store = fullLedger()
	}
	contestants := append(allContestants(store), inProcess(store))
	defer stopAll(contestants)
	for _, c := range contestants {
		for w, name := range []string{"small", "order", "large"} {
			for _, callers := range concurrencies {
				b.Run(fmt.Sprintf("%s/%s/%d", strings.ReplaceAll(c.name, "/", ""), name, callers), func(b *testing.B) {
					b.ReportAllocs()
					repeat(c.calls[w], callers, int64(b.N))
				})
			}
		}
	}
}
