package sqlite

import (
	"context"
	"database/sql"
	_ "embed"

	"github.com/dogen/dogen/runtime/internal/store/retention"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
)

//go:embed schema.sql
var schema string

// Schema returns the SQL that creates an empty ledger, for those who run their
// own migrations. Run it once, in one transaction.
func Schema() string { return schema + additions.SQL() }

var additions = sqlstore.Additions{labelColumn}

// ensureAdditions adds what a file from an earlier release lacks, unless it is to stay as it is.
func ensureAdditions(ctx context.Context, conn *sql.Conn, existing bool) (sqlstore.Missing, error) {
	create := func(addition string) error {
		_, err := conn.ExecContext(ctx, addition)
		return err
	}
	if existing {
		create = nil
	}
	return additions.Ensure(ctx, conn, "the end of sqlite.Schema (sqlite.Open runs it)", create)
}

// prepareFile creates the tables or checks them. A file that it refuses is left
// as it was.
func prepareFile(ctx context.Context, conn *sql.Conn, existing bool) error {
	tx, err := conn.BeginTx(ctx, nil) // immediate, so processes that start at once take turns
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	var exists bool
	if err := tx.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_schema WHERE name = 'dogen_format'").Scan(&exists); err != nil {
		return err
	}
	if !exists && existing {
		return sqlstore.ErrNoLedger
	}
	if !exists {
		if _, err := tx.ExecContext(ctx, Schema()); err != nil {
			return err
		}
		// SQLite's own clock counts only milliseconds.
		if _, err := tx.ExecContext(ctx, "UPDATE dogen_horizons SET horizon = ?", retention.FirstHorizon()); err != nil {
			return err
		}
	}
	if err := sqlstore.CheckFormat(tx.QueryRowContext(ctx, "SELECT version FROM dogen_format")); err != nil {
		return err
	}
	if err := sqlstore.CheckHorizons(tx.QueryRowContext(ctx, sqlstore.CountHorizons)); err != nil {
		return err
	}
	return tx.Commit()
}
