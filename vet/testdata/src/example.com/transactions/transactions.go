package transactions

import (
	"context"
	"database/sql"

	_ "example.com/services"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

type books struct {
	db   *sql.DB
	pool *pgxpool.Pool
}

func (b books) audit(query string) { b.db.Exec(query) }

func total(ctx context.Context) { ledger.Tx(ctx).Exec("") }

func (b books) either(ctx context.Context) {
	if tx := ledger.Tx(ctx); tx != nil {
		tx.Exec("")
		return
	}
	b.db.Exec("")
}

func (b books) Post(ctx context.Context) error { // want Post:"effects"
	b.db.ExecContext(ctx, "UPDATE totals SET n = 1")       // want `^services.Poster.Post is transactional, but writes beside its transaction \(sql.DB.ExecContext\)`
	b.db.QueryRow("insert into t values (1) returning id") // want `beside`
	b.db.BeginTx(ctx, nil)                                 // want `beside`
	b.pool.Exec(ctx, "DELETE FROM totals")                 // want `\(pgxpool.Pool.Exec\)`
	b.audit("")                                            // want `\(transactions.books.audit -> sql.DB.Exec\)`

	b.db.QueryRow("SELECT n FROM totals FOR UPDATE NOWAIT")
	b.db.Exec("SELECT pg_sleep(1)")
	total(ctx)
	b.either(ctx)
	postgres.Tx(ctx).Exec(ctx, "DELETE FROM totals")
	ledger.AfterCommit(ctx, func(context.Context) { b.audit("") })
	return nil
}

func (b books) Read(ctx context.Context) error { // want Read:"effects"
	total(ctx)       // want `^services.Reader.Read is not transactional, so it has no transaction to use \(transactions.total -> ledger.Tx\); give it //do:transactional$`
	postgres.Tx(ctx) // want `\(postgres.Tx\)`

	b.audit("")
	b.either(ctx)
	return nil
}
