package transactions

import (
	"context"
	"database/sql"

	_ "example.com/services"
	"example.com/queries"
	"gorm.io/gorm"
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

type mapped struct {
	queries *queries.Queries
	orm     *gorm.DB
}

func newMapped(db *sql.DB) mapped { return mapped{queries: queries.New(db)} }

func (m mapped) bound(context.Context) *gorm.DB { return nil }

func add(ctx context.Context, q *queries.Queries) { q.Add(ctx) }

func (m mapped) Post(ctx context.Context) error { // want Post:"effects"
	m.queries.Add(ctx)               // want `beside its transaction \(queries.Queries.Add -> queries.DBTX.ExecContext\)`
	add(ctx, m.queries)              // want `beside`
	m.orm.WithContext(ctx).Delete(1) // want `\(gorm.DB.Delete\)`

	m.queries.Count(ctx)
	inTx := m.queries.WithTx(ledger.Tx(ctx))
	inTx.Add(ctx)
	add(ctx, inTx)
	queries.New(ledger.Tx(ctx)).Add(ctx)
	m.bound(ctx).Delete(1)
	return nil
}

// The method of error belongs to no package.
func text(err error) string { return err.Error() }
