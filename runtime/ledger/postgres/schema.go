package postgres

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
)

//go:embed schema.sql
var schema string

// Schema returns the SQL that creates an empty ledger, for those who run their
// own migrations. Run it once, in one transaction. The service's role then
// needs only SELECT, INSERT, UPDATE and DELETE on the tables.
func Schema() string { return schema }

// prepareTables creates the tables or checks them, and returns the name of the
// PostgreSQL schema that they are in.
func prepareTables(ctx context.Context, conn *sql.Conn) (string, error) {
	var namespace sql.NullString
	find := func() error {
		return conn.QueryRowContext(ctx,
			"SELECT (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('dogen_format'))").Scan(&namespace)
	}
	if err := find(); err != nil {
		return "", err
	}
	if !namespace.Valid {
		// One message is one transaction. Of replicas that start at once, all but
		// one wait at the first table, fail, and then find the winner's tables.
		_, failure := conn.ExecContext(ctx, "SELECT "+durable+";\n"+schema)
		if err := find(); err != nil {
			return "", err
		}
		if !namespace.Valid {
			return "", fmt.Errorf("cannot create the tables (postgres.Schema has the SQL): %w", failure)
		}
	}
	if err := sqlstore.CheckFormat(conn.QueryRowContext(ctx, "SELECT version FROM dogen_format")); err != nil {
		return "", err
	}
	return namespace.String, sqlstore.CheckHorizons(conn.QueryRowContext(ctx, sqlstore.CountHorizons))
}
