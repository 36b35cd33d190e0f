package typescript_test

import (
	"context"
	"math"
	"math/big"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// testValues checks what Go makes of the first call in testdata/drivers/values.ts, which
// checks the replies and the refusals itself.
func testValues(t *testing.T, run runner) {
	first := make(chan any, 1)
	server := httptest.NewServer(probe.NewProbeDispatcher(&probe.Impl{}, ledger.NewMemory(), do.AllowOrigins(pages),
		do.WithSettleGuard(func(_ context.Context, r do.Request) error {
			select {
			case first <- r.Args["values"]:
			default:
			}
			return nil
		})))
	defer server.Close()
	var faults []string
	run(t, "values", server.URL, &faults)
	for _, fault := range faults {
		t.Error(fault)
	}
	want := probe.Values{
		Text: "é😀\"\\ 12", Bytes: []byte{0, 255}, Time: time.Date(2026, 3, 4, 5, 6, 7, 8, time.UTC), Duration: time.Second,
		Big: new(big.Int).Lsh(big.NewInt(1), 100), Int: math.MaxInt64, Float: 0.1, ByNumber: map[int]string{-1: "x"},
		Empty: []int{}, Any: map[string]any{"__proto__": 1.5},
	}
	if got := <-first; !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %#v\nwant %#v", got, want)
	}
}
