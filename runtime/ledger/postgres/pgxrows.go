package postgres

import (
	"cmp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// The types in this file are the results of a [guardedTx], which go on reading from
// its connection.

// use calls f, unless the method has returned.
func (n *line) use(f func() error) error {
	if !n.enter() {
		return pgx.ErrTxClosed
	}
	defer n.leave()
	return f()
}

type guardedRows struct {
	pgx.Rows
	line *line
	late error // set if Next came after the method had returned
}

func (r *guardedRows) Next() (more bool) {
	r.late = r.line.use(func() error { more = r.Rows.Next(); return nil })
	return more
}

func (r *guardedRows) Close()          { _ = r.line.use(func() error { r.Rows.Close(); return nil }) }
func (r *guardedRows) Err() error      { return cmp.Or(r.Rows.Err(), r.late) }
func (r *guardedRows) Conn() *pgx.Conn { return r.line.lend() }

// Scan and Values close the rows if they fail.

func (r *guardedRows) Scan(dest ...any) error {
	return r.line.use(func() error { return r.Rows.Scan(dest...) })
}

func (r *guardedRows) Values() (values []any, err error) {
	err = r.line.use(func() error { values, err = r.Rows.Values(); return err })
	return values, err
}

type guardedRow struct {
	line *line
	row  pgx.Row
}

func (r guardedRow) Scan(dest ...any) error {
	return r.line.use(func() error { return r.row.Scan(dest...) })
}

type guardedBatch struct {
	pgx.BatchResults
	line *line
}

// enter returns the results to use, until leave is called.
func (b guardedBatch) enter() (results pgx.BatchResults, leave func()) {
	if !b.line.enter() {
		return pgx.FailedBatchResults(new(pgx.Batch), pgx.ErrTxClosed), func() {}
	}
	return b.BatchResults, b.line.leave
}

func (b guardedBatch) Exec() (pgconn.CommandTag, error) {
	results, leave := b.enter()
	defer leave()
	return results.Exec()
}

func (b guardedBatch) Query() (pgx.Rows, error) {
	results, leave := b.enter()
	defer leave()
	rows, err := results.Query()
	return &guardedRows{Rows: rows, line: b.line}, err
}

func (b guardedBatch) QueryRow() pgx.Row {
	results, leave := b.enter()
	defer leave()
	return guardedRow{b.line, results.QueryRow()}
}

func (b guardedBatch) Close() error { return b.line.use(b.BatchResults.Close) }
