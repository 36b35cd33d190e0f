package sqlite_test

import (
	"fmt"
	"testing"

	"github.com/dogen/dogen/internal/sqlstore/storetest"
)

func BenchmarkLedger(b *testing.B) {
	storetest.Bench{
		Ledger: func(b *testing.B) (storetest.Store, func(string) error) {
			l := open(b, tempPath(b))
			return l, l.ExecOnWriter // a write from another connection would empty its cache
		},
		Peer: func(b *testing.B) storetest.Store {
			// One connection is SQLite's best: more would poll for its lock.
			db := open(b, tempPath(b)).DB()
			db.SetMaxOpenConns(1)
			_, err := db.Exec("PRAGMA cache_size = -65536")
			storetest.Must(b, err)
			return storetest.NewPeer(b, db, "CAST(unixepoch('subsec') * 1000000 AS INTEGER)")
		},
		Fill: func(exec func(string) error, n int) error {
			return exec(fmt.Sprintf(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
				INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, outcome)
				SELECT randomblob(16), randomblob(16), random(), true, unixepoch() * 1000000, randomblob(48) FROM n`, n))
		},
	}.Run(b)
}
