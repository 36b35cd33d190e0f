// Package storetest holds the tests and benchmarks that the SQLite and
// PostgreSQL ledgers share, beyond the contract that ledgertest checks.
package storetest

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
)

// Opened checks the results of an Open, and closes c when the test ends.
func Opened[C io.Closer](t testing.TB, c C, err error) C {
	t.Helper()
	Must(t, err)
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
	})
	return c
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NewClaim returns the claim of a call that is sent now and stores its outcome.
func NewClaim() ledger.Claim {
	c := ledger.Claim{Owner: rand.Uint64(), Stamp: time.Now(), Lease: time.Minute}
	binary.BigEndian.PutUint64(c.ID[:8], rand.Uint64())
	binary.BigEndian.PutUint64(c.ID[8:], rand.Uint64())
	return c
}
