package storetest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// Count runs a query for one number.
func Count(t testing.TB, db *sql.DB, query string) (n int) {
	t.Helper()
	Must(t, db.QueryRow(query).Scan(&n))
	return n
}

// Endings checks what becomes of a method's writes, its key and its work for after
// the commit, for each way in which the method can end. db is the ledger's database.
func Endings(t *testing.T, l ledger.Ledger, db *sql.DB) {
	Exec(t, db, "CREATE TABLE endings (n integer)")
	undeclared := errors.New("undeclared")
	for i, c := range []struct {
		name       string
		keep       bool
		end        func() error
		rows, runs int // after two calls with one key
	}{
		{"results", false, func() error { return nil }, 1, 1},
		{"a declared error", false, func() error { return ErrDeclined }, 0, 1},
		{"a declared error, keeping writes", true, func() error { return ErrDeclined }, 1, 1},
		{"an undeclared error, keeping writes", true, func() error { return undeclared }, 0, 2},
		{"a panic, keeping writes", true, func() error { panic(undeclared) }, 0, 2},
	} {
		rows := fmt.Sprint("SELECT count(*) FROM endings WHERE n = ", i)
		var runs int
		var seen []int // by the work after the commit
		bank := Serve(l, func(ctx context.Context) error {
			runs++
			if _, err := ledger.Tx(ctx).ExecContext(ctx, fmt.Sprintf("INSERT INTO endings VALUES (%d)", i)); err != nil {
				t.Error(err)
			}
			if c.keep {
				ledger.KeepWrites(ctx)
			}
			ledger.AfterCommit(ctx, func(context.Context) { panic("stops neither the call nor later work") })
			ledger.AfterCommit(ctx, func(ctx context.Context) {
				if ledger.Tx(ctx) != nil || ctx.Err() != nil || do.Key(ctx) != c.name {
					t.Errorf("%s: the work has a transaction, no key or an ended context", c.name)
				}
				seen = append(seen, Count(t, db, rows))
			})
			return c.end()
		})
		for range 2 { // the second call is the replay
			err := bank.Pay(do.WithKey(t.Context(), c.name))
			if c.runs == 1 && !errors.Is(err, c.end()) || c.runs == 2 && err == nil {
				t.Errorf("%s: the caller got %v", c.name, err)
			}
		}
		if got := Count(t, db, rows); got != c.rows || runs != c.runs || !slices.Equal(seen, slices.Repeat([]int{1}, c.rows)) {
			t.Errorf("%s left %d rows in %d runs, and the work after the commit saw %v; want %d in %d", c.name, got, runs, seen, c.rows, c.runs)
		}
	}
}

// RefusedCommit checks a method whose statement breaks a deferred constraint, with
// an error that has the given text.
func RefusedCommit(t *testing.T, l ledger.Ledger, statement, text string) {
	runs := 0
	method := func(ctx context.Context) error {
		runs++
		ledger.AfterCommit(ctx, func(context.Context) { t.Error("the work for after the commit ran") })
		_, err := ledger.Tx(ctx).ExecContext(ctx, statement)
		return err
	}
	ctx := do.WithKey(t.Context(), "refused")
	err := Serve(l, method).Pay(ctx)
	if WantError(t, err, "rolled back", text); runs != 1 || errors.Is(err, do.ErrOutcomeUnknown) || errors.Is(err, do.ErrNotRun) {
		t.Errorf("got %v after %d runs, want the error of one run", err, runs)
	}
	if err = Serve(l, method, do.HideErrors()).Pay(ctx); runs != 2 || fmt.Sprint(err) != ledger.ErrRolledBack.Error() {
		t.Errorf("with hidden errors the key's second call got %v, after %d runs in all", err, runs)
	}
}
