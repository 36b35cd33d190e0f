package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/dogen/dogen/runtime/ledger"
)

// OpenPool opens the ledger in a pgx pool, and creates the tables if they are
// missing. [Ledger.Close] leaves the pool open, and must come before the pool's.
//
// The ledger opens no connection of its own. Transactional methods leave 2 to 4 of
// the pool's for other work, so pgx's smallest default of 4 runs two at a time.
func OpenPool(ctx context.Context, pool *pgxpool.Pool, opts ...ledger.Option) (*Ledger, error) {
	db := stdlib.OpenDBFromPool(pool)
	db.SetMaxOpenConns(int(pool.Config().MaxConns))
	l, err := OpenDB(ctx, db, opts...)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	l.wrapsPool = true
	return l, nil
}
