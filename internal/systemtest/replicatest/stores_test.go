package replicatest

import (
	"path/filepath"
	"testing"

	"github.com/dogen/dogen/internal/testkit/anystore"
	"github.com/dogen/dogen/internal/testkit/testserver"
)

type store = anystore.Store

// A storeKind is one of the ledgers that two servers can share.
type storeKind struct {
	name   string
	create func(*testing.T) (source string)
}

var (
	onSQLite   = storeKind{"sqlite", func(t *testing.T) string { return filepath.Join(t.TempDir(), "ledger.db") }}
	onPostgres = storeKind{"postgres", func(t *testing.T) string { return testserver.SharedPostgres(t).NewDatabase(t) }}
	onMySQL    = storeKind{"mysql", func(t *testing.T) string { return testserver.SharedMySQL(t).NewDatabase(t) }}
	onValkey   = storeKind{"valkey", func(t *testing.T) string { return testserver.SharedValkey(t).NewDatabase(t) }}

	storeKinds = []storeKind{onSQLite, onPostgres, onMySQL, onValkey}
)

func (k storeKind) runs(m method) bool { return k.name != onValkey.name || m.name != "Transactional" }
