package postgres_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
)

func TestAMethodThatLeavesRowsOpen(t *testing.T) {
	t.Parallel()
	l := open(t, newDatabase(t))
	storetest.Exec(t, l.DB(), "CREATE TABLE writes (after text)")
	for i, c := range []struct {
		first  string
		writes int
	}{{"SELECT 1", 0}, {"ROLLBACK", 1}} {
		claim := ledger.Claim{ID: ledger.Digest{byte(i + 1)}, Chosen: true}
		method := func(tx *sql.Tx) ledger.Verdict {
			ctx := context.Background()
			_, err := tx.ExecContext(ctx, c.first)
			storetest.Must(t, err)
			_, err = tx.ExecContext(ctx, "INSERT INTO writes VALUES ($1)", c.first)
			storetest.Must(t, err)
			_, err = tx.QueryContext(ctx, "SELECT generate_series(1, 10)") //nolint:rowserrcheck,sqlclosecheck // the mistake under test
			storetest.Must(t, err)
			return ledger.Verdict{Record: true, KeepWrites: true}
		}
		_, err := l.Transact(t.Context(), claim, method)
		storetest.WantError(t, err, "without closing its rows")
		_, _ = l.Transact(t.Context(), claim, method) // the retry, judged by its writes

		var writes int
		storetest.Must(t, l.DB().QueryRowContext(t.Context(), "SELECT count(*) FROM writes WHERE after = $1", c.first).Scan(&writes))
		if writes != c.writes {
			t.Errorf("after %s, two attempts left %d writes, want %d", c.first, writes, c.writes)
		}
	}
}
