package main

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/dogen/dogen/bench/shop"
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

func TestAnInvoiceCrossesBothWays(t *testing.T) {
	sent := shop.NewInvoice(3)
	for name, echo := range map[string]invoiceEcho{"dogen": echoInProcess(ledger.NewMemory()), "encoding/json": echoByJSON} {
		if got, err := echo(t.Context(), sent); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

// BenchmarkInvoice is for a profile of the codec.
func BenchmarkInvoice(b *testing.B) {
	call := echoInProcess(ledger.NewMemory()).of(shop.NewInvoice(invoiceItems))
	b.ReportAllocs()
	for b.Loop() {
		check(call(b.Context()))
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
