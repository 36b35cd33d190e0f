package sqlite_test

import (
	"fmt"
	"testing"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
)

const fill = `
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT %d)
INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, outcome)
SELECT randomblob(16), randomblob(16), random(), true, unixepoch() * 1000000, randomblob(48) FROM n;
PRAGMA wal_checkpoint(TRUNCATE)`

func BenchmarkLedger(b *testing.B) {
	storetest.Bench{
		Ledger: func(b *testing.B, records int, opts ...ledger.Option) storetest.Ledger {
			l := open(b, tempPath(b), opts...)
			storetest.Must(b, l.ExecOnWriter(fmt.Sprintf(fill, records)))
			return l
		},
		Peer: func(b *testing.B) storetest.Store {
			// One connection is SQLite's best: more would poll for its lock.
			path := tempPath(b)
			storetest.Must(b, open(b, path).Close())
			db := usersDB(b, path)
			storetest.Exec(b, db, "PRAGMA synchronous = FULL; PRAGMA fullfsync = 1; PRAGMA cache_size = -65536")
			return storetest.NewPeer(b, db, "CAST(unixepoch('subsec') * 1000000 AS INTEGER)")
		},
	}.Run(b)
}
