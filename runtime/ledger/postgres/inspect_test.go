package postgres_test

import (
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
