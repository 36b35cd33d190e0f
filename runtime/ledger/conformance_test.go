package ledger_test

import (
	"testing"

	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/ledgertest"
)

func TestConformance(t *testing.T) {
	ledgertest.Run(t, func(_ *testing.T, config ledgertest.Config) []ledger.Ledger {
		return []ledger.Ledger{ledger.NewMemory(ledger.Retention(config.Random, config.Chosen))}
	})
}
