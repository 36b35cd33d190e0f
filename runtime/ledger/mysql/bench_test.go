package mysql_test

import (
	"testing"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
)

func BenchmarkLedger(b *testing.B) {
	storetest.CompareCallers(b, func(b *testing.B) (subject, peer storetest.Store) {
		dsn := newDatabase(b)
		storetest.Must(b, open(b, dsn).Close())
		const now = "timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6))"
		return open(b, newDatabase(b)), storetest.NewPeerOf(b, pool(b, dsn, 64),
			`INSERT IGNORE INTO dogen_records (id, fingerprint, owner, chosen, date, lease)
			SELECT ?, ?, ?, chosen, `+now+`, `+now+` + ? FROM dogen_horizons WHERE chosen = ? AND horizon < ?`,
			"UPDATE dogen_records SET outcome = ?, lease = NULL WHERE id = ? AND owner = ? AND outcome IS NULL")
	})
}
