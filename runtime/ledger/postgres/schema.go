package postgres

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"hash/crc32"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
)

//go:embed schema.sql
var schema string

// Schema returns the SQL that creates an empty ledger, for those who run their
// own migrations. Run it once, in one transaction. The service's role then
// needs only SELECT, INSERT, UPDATE and DELETE on the tables.
func Schema() string { return schema + Migration() }

// Migration returns the SQL that adds, to a ledger made by an earlier release, what
// later features use. [Open] runs it if the role may. If the role may not, calls still
// work, and Open logs what is missing. It is harmless to run twice, and replicas of
// earlier releases go on working.
func Migration() string { return additions.SQL() }

var additions = sqlstore.Additions{lineageTable, labelColumn}

// prepare checks the driver and the tables, and creates what is missing.
func (l *Ledger) prepare(ctx context.Context) error {
	conn, err := connect(ctx, l.ledgerDB)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := sqlstore.Raw(conn, func(*stdlib.Conn) error { return nil }); err != nil {
		return fmt.Errorf("%w; use github.com/jackc/pgx/v5/stdlib", err)
	}
	namespace, err := prepareTables(ctx, conn, l.existing)
	if err != nil {
		return err
	}
	l.lockSpace = int32(crc32.ChecksumIEEE([]byte("dogen "+namespace))>>1 | 1<<30)
	create := func(addition string) error {
		// An addition goes beside the other tables, wherever search_path found those. Calls
		// queue behind a statement that waits to alter a table, so it must not wait long.
		_, err := conn.ExecContext(ctx, "SELECT "+durable+`, set_config('lock_timeout', '2s', true),
			set_config('search_path', relnamespace::regnamespace::text, true) FROM pg_class WHERE oid = to_regclass('dogen_format');
`+addition)
		return err
	}
	if l.existing {
		create = nil
	}
	missing, err := additions.Ensure(ctx, conn, "postgres.Migration", create)
	l.missing = &missing
	return err
}

// prepareTables creates the tables or checks them, and returns the name of the
// PostgreSQL schema that they are in.
func prepareTables(ctx context.Context, conn *sql.Conn, existing bool) (string, error) {
	var namespace sql.NullString
	find := func() error {
		return conn.QueryRowContext(ctx,
			"SELECT (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('dogen_format'))").Scan(&namespace)
	}
	if err := find(); err != nil {
		return "", err
	}
	if !namespace.Valid && existing {
		return "", sqlstore.ErrNoLedger
	}
	if !namespace.Valid {
		// One message is one transaction. Of replicas that start at once, all but
		// one wait at the first table, fail, and then find the winner's tables.
		_, failure := conn.ExecContext(ctx, "SELECT "+durable+";\n"+Schema())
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
