package mysql

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
)

//go:embed schema.sql
var schema string

var tables = []string{"format", "horizons", "records", "server", "transactions"} // each after "dogen_"

// Schema returns the SQL that creates an empty ledger, for those who run their own
// migrations. It is several statements, each ended by a semicolon. The service's
// user then needs only SELECT, INSERT, UPDATE and DELETE on the tables.
func Schema() string { return schema }

// checkTables refuses tables that are damaged, of another format, or not InnoDB's.
func checkTables(ctx context.Context, conn *sql.Conn) error {
	err := sqlstore.CheckFormat(conn.QueryRowContext(ctx, "SELECT version FROM dogen_format"))
	if hasCode(err, noSuchTable) {
		return sqlstore.ErrNoLedger
	}
	if err == nil {
		err = sqlstore.CheckHorizons(conn.QueryRowContext(ctx, sqlstore.CountHorizons))
	}
	if err != nil {
		return err
	}
	var others sql.NullString
	err = conn.QueryRowContext(ctx, `SELECT group_concat(table_name, ' uses ', engine) FROM information_schema.tables
		WHERE table_schema = database() AND table_name IN ('dogen_`+strings.Join(tables, "', 'dogen_")+`') AND engine <> 'InnoDB'`).Scan(&others)
	if others.Valid {
		return fmt.Errorf("%s, and the ledger needs InnoDB", others.String)
	}
	return err
}

// createTables makes the tables unless another replica does so first. Each CREATE
// commits by itself, so they are made under other names and renamed in one step.
func (l *Ledger) createTables(ctx context.Context, conn *sql.Conn) error {
	lock := "'" + l.lockSpace + "schema'"
	var locked bool
	if err := conn.QueryRowContext(ctx, "SELECT get_lock("+lock+", 25)").Scan(&locked); err != nil {
		return err
	}
	if !locked {
		return errors.New("another replica is creating the tables, and has not finished")
	}
	defer func() {
		if _, err := conn.ExecContext(ctx, "DO release_lock("+lock+")"); err != nil {
			hangUp(conn)
		}
	}()
	if err := checkTables(ctx, conn); !errors.Is(err, sqlstore.ErrNoLedger) {
		return err
	}
	var drafts, renames []string
	for _, table := range tables {
		drafts, renames = append(drafts, "dogen_new_"+table), append(renames, "dogen_new_"+table+" TO dogen_"+table)
	}
	dropDrafts := "DROP TABLE IF EXISTS " + strings.Join(drafts, ", ")
	script := dropDrafts + ";" + strings.ReplaceAll(schema, "dogen_", "dogen_new_") + "RENAME TABLE " + strings.Join(renames, ", ")
	for statement := range strings.SplitSeq(script, ";") {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			_, _ = conn.ExecContext(ctx, dropDrafts) // the next try drops them too
			return fmt.Errorf("cannot create the tables (mysql.Schema has the SQL): %w", err)
		}
	}
	return nil
}
