package postgres_test

import (
	"testing"

	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
)

const fill = `
INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, outcome)
SELECT uuid_send(gen_random_uuid()), int8send(i) || int8send(i), i, true, date_part('epoch', clock_timestamp()) * 1000000, repeat('x', 48)::bytea
FROM generate_series(1, $1::bigint) AS i`

func BenchmarkLedger(b *testing.B) {
	storetest.Bench{
		Ledger: func(b *testing.B, records int, opts ...ledger.Option) storetest.Ledger {
			l := open(b, newDatabase(b), opts...)
			if records > 0 {
				storetest.Exec(b, l.DB(), fill, records)
				storetest.Exec(b, l.DB(), "VACUUM ANALYZE dogen_records")
			}
			return l
		},
		Peer: func(b *testing.B) storetest.Store {
			dsn := newDatabase(b)
			storetest.Must(b, open(b, dsn).Close())
			return storetest.NewPeer(b, pool(b, dsn, 64), "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint")
		},
	}.Run(b)
}
