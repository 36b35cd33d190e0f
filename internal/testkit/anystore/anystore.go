// Package anystore opens each of the shared ledgers behind one interface, for tests
// that run the same service on all of them.
package anystore

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"strings"

	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/mysql"
	"github.com/dogen/dogen/runtime/ledger/postgres"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
	"github.com/dogen/dogen/runtime/ledger/valkey"
)

// A Store is an open ledger. On Valkey, DB is nil and Transact fails, so a service
// with transactional methods can be served, but those cannot be called.
type Store interface {
	ledger.Transactor
	io.Closer
	Status(context.Context) (ledger.Status, error)
	DB() *sql.DB
}

// Open opens a database from package testserver, or an SQLite file.
func Open(ctx context.Context, source string, opts ...ledger.Option) (Store, error) {
	switch {
	case strings.HasPrefix(source, "postgres://"):
		return postgres.Open(ctx, source, opts...)
	case strings.HasPrefix(source, "root@tcp("):
		return mysql.Open(ctx, source, opts...)
	case strings.HasPrefix(source, "redis://"):
		l, err := valkey.Open(ctx, source, opts...)
		return withoutSQL{l}, err
	}
	return sqlite.Open(ctx, source, opts...)
}

type withoutSQL struct{ *valkey.Ledger }

func (withoutSQL) DB() *sql.DB { return nil }

func (withoutSQL) Transact(context.Context, ledger.Claim, func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
	return ledger.Record{}, errors.New("this store has no transactions")
}
