package flow

// This file holds what the backend does in the transaction of a user's method. None
// of it may use another connection, which on SQLite would wait for that transaction.

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// migrateOutbox adds two tables. dogen_identity has one random value, which tells this
// database from others. dogen_alarms names the run that is to fire each alarm.
func (b *backend) migrateOutbox(ctx context.Context) error {
	if b.loadIdentity(ctx) == nil {
		return nil
	}
	tx, err := b.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	for _, statement := range []string{
		`CREATE TABLE IF NOT EXISTS @dogen_alarms (
			service TEXT, object TEXT, run TEXT NOT NULL, at_ms BIGINT NOT NULL, PRIMARY KEY (service, object))`,
		`CREATE TABLE IF NOT EXISTS @dogen_identity AS SELECT '` + rand.Text() + `' AS id`,
	} {
		if _, err := tx.ExecContext(ctx, b.qualify(statement)); err != nil {
			return err
		}
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	return b.loadIdentity(ctx)
}

func (b *backend) loadIdentity(ctx context.Context) error {
	return b.db.QueryRowContext(ctx, b.qualify(`SELECT id FROM @dogen_identity`)).Scan(&b.identity)
}

func (b *backend) checkSameDatabase(ctx context.Context, tx *sql.Tx) error {
	const advice = "open the engine on the ledger's own SQLite file or PostgreSQL database"
	var identity string
	if err := tx.QueryRowContext(ctx, b.qualify(`SELECT id FROM @dogen_identity`)).Scan(&identity); err != nil {
		return fmt.Errorf("the method's transaction cannot read the engine's tables (%s): %w", advice, err)
	}
	if identity != b.identity && b.identity != "" {
		return errors.New("the method's transaction is in the database of another engine; " + advice)
	}
	return nil
}

// enqueueIn is enqueue in tx, for a run that begins no earlier than at. tx can go on
// after errIDTaken.
func (b *backend) enqueueIn(ctx context.Context, tx *sql.Tx, p *program, id, input string, at time.Time) error {
	return b.enqueue(ctx, p, id, input, dbos.WithEnqueueTransaction(methodTx{ctx, tx}), dbos.WithEnqueueDelay(time.Until(at)))
}

// findIn returns the orchestrator and the input of a run.
func (b *backend) findIn(ctx context.Context, tx *sql.Tx, id string) (row storedRun, err error) {
	err = tx.QueryRowContext(ctx, b.qualify(`SELECT name, i.inputs FROM @workflow_status
		JOIN @workflow_input AS i USING (workflow_uuid) WHERE workflow_uuid = $1`), id).Scan(&row.Orchestrator, &row.input)
	return row, err
}

// redelay undoes the stop of a run whose time has not come, and reports whether it was
// one. DBOS's own resume would begin it at once.
func (b *backend) redelay(ctx context.Context, id string) (bool, error) {
	return changed(b.db.ExecContext(ctx, b.qualify(`
		UPDATE @workflow_status SET status = 'DELAYED', queue_name = '`+queuePrefix+`' || name, completed_at = NULL
		WHERE workflow_uuid = $1 AND status = 'CANCELLED' AND delay_until_epoch_ms > $2`), id, time.Now().UnixMilli()))
}

// endDelay makes a run due now, if it is waiting for its time or was stopped while it did.
func (b *backend) endDelay(ctx context.Context, id string) error {
	_, err := b.db.ExecContext(ctx, b.qualify(`
		UPDATE @workflow_status SET delay_until_epoch_ms = 0 WHERE workflow_uuid = $1 AND status IN ('DELAYED', 'CANCELLED')`), id)
	return err
}

// A methodTx lends a method's transaction to DBOS. DBOS's own adapter would drop the
// method's deadline, and would pass JSON as bytes, which pgx stores in hexadecimal
// under default_query_exec_mode=exec.
type methodTx struct {
	ctx context.Context
	tx  *sql.Tx
}

func asText(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		if text, ok := arg.([]byte); ok {
			args[i] = string(text)
		}
	}
	return args
}

func (t methodTx) Exec(_ context.Context, query string, args ...any) (dbos.Result, error) {
	return t.tx.ExecContext(t.ctx, query, asText(args)...)
}

func (t methodTx) Query(_ context.Context, query string, args ...any) (dbos.Rows, error) {
	return t.tx.QueryContext(t.ctx, query, asText(args)...) //nolint:sqlclosecheck,rowserrcheck // DBOS reads them
}

func (t methodTx) QueryRow(_ context.Context, query string, args ...any) dbos.Row {
	return t.tx.QueryRowContext(t.ctx, query, asText(args)...)
}

func (methodTx) Commit(context.Context) error   { return errors.ErrUnsupported }
func (methodTx) Rollback(context.Context) error { return errors.ErrUnsupported }
