// Package storetest holds the tests and benchmarks that the SQLite and
// PostgreSQL ledgers share, beyond the contract that ledgertest checks.
package storetest

import (
	"database/sql"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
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

// WantError checks that err has each of the texts in it.
func WantError(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got the error %v, want one that says %q", err, text)
		}
	}
}

// Want makes a claim, checks its state, and returns the claim.
func Want(t testing.TB, l ledger.Ledger, c ledger.Claim, state ledger.State) ledger.Claim {
	t.Helper()
	if record, err := l.Claim(t.Context(), c); err != nil || record.State != state {
		t.Fatalf("the claim is %v (error: %v), want %v", record.State, err, state)
	}
	return c
}

// Retry returns c as the next attempt would make it.
func Retry(c ledger.Claim) ledger.Claim {
	c.Owner = rand.Uint64()
	return c
}

// Commit is a method that succeeds.
func Commit(*sql.Tx) ledger.Verdict { return ledger.Verdict{Record: true, KeepWrites: true} }

// Exec runs SQL that must succeed.
func Exec(t testing.TB, db *sql.DB, query string, args ...any) {
	t.Helper()
	_, err := db.Exec(query, args...)
	Must(t, err)
}

// Await waits until a query answers true.
func Await(t testing.TB, db *sql.DB, query string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		var yes bool
		if Must(t, db.QueryRow(query).Scan(&yes)); yes {
			return
		}
	}
	t.Fatalf("never true: %s", query)
}

// Hold opens a transaction for c, and keeps it open until end is called, which
// commits it and returns what Transact did.
func Hold(t testing.TB, l ledger.Transactor, c ledger.Claim) (end func() error) {
	t.Helper()
	inside, release, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		_, err := l.Transact(t.Context(), c, func(tx *sql.Tx) ledger.Verdict {
			close(inside)
			<-release
			return Commit(tx)
		})
		done <- err
	}()
	select {
	case <-inside:
	case err := <-done:
		t.Fatalf("the method did not run: %v", err)
	}
	end = sync.OnceValue(func() error {
		close(release)
		return <-done
	})
	t.Cleanup(func() { _ = end() })
	return end
}
