package ledgertest_test

import (
	"testing"

	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/ledgertest"
)

// The suite runs under go test, from a test such as this.
func ExampleRun() {
	_ = func(t *testing.T) {
		ledgertest.Run(t, func(t *testing.T, config ledgertest.Config) []ledger.Ledger {
			// Put your own store here, and remove it with t.Cleanup.
			store := ledger.NewMemory(ledger.Retention(config.Random, config.Chosen))
			return []ledger.Ledger{store}
		})
	}
}
