// Package storetest holds the tests and benchmarks that the SQLite and
// PostgreSQL ledgers share, beyond the contract that ledgertest checks.
package storetest

import (
	"io"
	"testing"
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
