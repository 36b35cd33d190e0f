// Package queries has the form of sqlc's output.
package queries

import (
	"context"
	"database/sql"
)

type DBTX interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

type Queries struct{ db DBTX }

func New(db DBTX) *Queries                    { return &Queries{db: db} }
func (q *Queries) WithTx(tx *sql.Tx) *Queries { return &Queries{db: tx} }

const add = `-- name: Add :exec
INSERT INTO totals VALUES (1)
`

const count = `-- name: Count :one
SELECT count(*) FROM totals
`

func (q *Queries) Add(ctx context.Context)   { q.db.ExecContext(ctx, add) }
func (q *Queries) Count(ctx context.Context) { q.db.QueryRowContext(ctx, count) }
