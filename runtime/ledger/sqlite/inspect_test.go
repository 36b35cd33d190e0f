package sqlite_test

import (
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func TestOpenExisting(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	openExisting := func() (*sqlite.Ledger, error) { return sqlite.OpenExisting(t.Context(), path) }
	_, err := openExisting()
	if _, created := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || created == nil {
		t.Fatalf("with no file: %v; and it exists now: %v", err, created == nil)
	}
	storetest.Existing(t, usersDB(t, path), func() (*sqlite.Ledger, error) { return sqlite.Open(t.Context(), path) }, openExisting)
}

func BenchmarkLabels(b *testing.B) {
	storetest.CompareLabels(b, func(b *testing.B, prepare func(*sql.DB)) storetest.Store {
		source := tempPath(b)
		server := open(b, source)
		prepare(server.DB())
		storetest.Must(b, server.Close())
		l, err := sqlite.OpenExisting(b.Context(), source)
		return storetest.Opened(b, l, err)
	})
}
