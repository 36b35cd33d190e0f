package postgres_test

import (
	"database/sql"
	"testing"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

func TestOpenExisting(t *testing.T) {
	t.Parallel()
	dsn := newDatabase(t)
	storetest.Existing(t, pool(t, dsn, 1),
		func() (*postgres.Ledger, error) { return postgres.Open(t.Context(), dsn) },
		func() (*postgres.Ledger, error) { return postgres.OpenExisting(t.Context(), dsn) })
}

func BenchmarkLabels(b *testing.B) {
	storetest.CompareLabels(b, func(b *testing.B, prepare func(*sql.DB)) storetest.Store {
		source := newDatabase(b)
		server := open(b, source)
		prepare(server.DB())
		storetest.Must(b, server.Close())
		l, err := postgres.OpenExisting(b.Context(), source)
		return storetest.Opened(b, l, err)
	})
}
