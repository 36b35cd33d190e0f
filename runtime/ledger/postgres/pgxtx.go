package postgres

import (
	"context"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/ledger"
)

// lines has the line of each *sql.Tx whose method is running.
var lines sync.Map

// Tx returns the transaction of the //do:transactional method that was given ctx,
// for code that uses pgx itself, such as sqlc's output or River's InsertTx. It is
// nil outside such a method. It is the same transaction as [ledger.Tx], however
// the ledger was opened, and like any pgx.Tx it is for one goroutine at a time.
//
// The dispatcher ends the transaction, so Commit and Rollback only return an error.
// Begin makes a savepoint, on which both work. Once the method has returned, every
// statement fails with [pgx.ErrTxClosed].
func Tx(ctx context.Context) pgx.Tx {
	tx := ledger.Tx(ctx)
	if tx == nil {
		return nil
	}
	found, ok := lines.Load(tx)
	if !ok {
		return closedTx // the method has returned
	}
	n := found.(*line)
	return methodTx{guardedTx{n, n.adopt(ctx)}}
}

// closedTx fails every statement.
var closedTx = func() pgx.Tx {
	var b pgx.Batch
	b.BeginTx(pgx.TxOptions{})
	return pgx.FailedBatchResults(&b, pgx.ErrTxClosed).Tx()
}()

// adopt returns pgx's own Tx for the transaction that database/sql began.
func (n *line) adopt(ctx context.Context) pgx.Tx {
	if !n.enter() {
		return closedTx
	}
	defer n.leave()
	if n.native != nil {
		return n.native
	}
	if n.conn.PgConn().IsBusy() { // BeginTx would close the connection
		return closedTx
	}
	tx, err := n.conn.BeginTx(context.WithoutCancel(ctx), pgx.TxOptions{BeginQuery: nothing, CommitQuery: nothing})
	if err != nil {
		return closedTx
	}
	n.native = tx
	return tx
}

// run runs a method that can reach the line through [Tx].
func (n *line) run(ctx context.Context, method sqlstore.Method) ledger.Verdict {
	lines.Store(n.tx, n)
	defer func() {
		lines.Delete(n.tx)
		if n.finish(); n.lent && n.native != nil && !n.conn.PgConn().IsBusy() {
			_ = n.native.Commit(ctx) // commits nothing, and closes the large objects that the method may keep
		}
	}()
	return method(n.tx)
}

var errDispatcherEnds = errors.New("only the dispatcher may end a method's transaction; return an error to roll it back, or use Begin for a savepoint")

// A methodTx is the outermost transaction.
type methodTx struct{ guardedTx }

func (methodTx) Commit(context.Context) error   { return errDispatcherEnds }
func (methodTx) Rollback(context.Context) error { return errDispatcherEnds }

// A guardedTx is a transaction or a savepoint whose calls take turns with the pings.
type guardedTx struct {
	line *line
	tx   pgx.Tx
}

// enter returns the transaction to use, until leave is called.
func (g guardedTx) enter() (tx pgx.Tx, leave func()) {
	switch {
	case !g.line.enter():
		return closedTx, func() {}
	case g.line.conn.PgConn().TxStatus() == 'I': // the method ended it, and a statement would commit alone
		return closedTx, g.line.leave
	}
	return g.tx, g.line.leave
}

func (g guardedTx) Begin(ctx context.Context) (pgx.Tx, error) {
	tx, leave := g.enter()
	defer leave()
	savepoint, err := tx.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return guardedTx{g.line, savepoint}, nil
}

func (g guardedTx) Commit(ctx context.Context) error {
	tx, leave := g.enter()
	defer leave()
	return tx.Commit(ctx)
}

func (g guardedTx) Rollback(ctx context.Context) error {
	tx, leave := g.enter()
	defer leave()
	return tx.Rollback(ctx)
}

func (g guardedTx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	tx, leave := g.enter()
	defer leave()
	return tx.Exec(ctx, sql, args...)
}

func (g guardedTx) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	tx, leave := g.enter()
	defer leave()
	return tx.Prepare(ctx, name, sql)
}

func (g guardedTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	tx, leave := g.enter()
	defer leave()
	return tx.CopyFrom(ctx, table, columns, rows)
}

func (g guardedTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	tx, leave := g.enter()
	defer leave()
	rows, err := tx.Query(ctx, sql, args...)
	return &guardedRows{Rows: rows, line: g.line}, err
}

func (g guardedTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	tx, leave := g.enter()
	defer leave()
	return guardedRow{g.line, tx.QueryRow(ctx, sql, args...)}
}

func (g guardedTx) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	tx, leave := g.enter()
	defer leave()
	return guardedBatch{tx.SendBatch(ctx, b), g.line}
}

func (g guardedTx) LargeObjects() pgx.LargeObjects {
	g.line.lend()
	tx, leave := g.enter()
	defer leave()
	return tx.LargeObjects()
}

func (g guardedTx) Conn() *pgx.Conn { return g.line.lend() }
