package postgres_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/dogen/dogen/internal/sqlstore/storetest"
)

func BenchmarkLedger(b *testing.B) {
	storetest.Bench{
		Ledger: func(b *testing.B) (storetest.Store, func(string) error) {
			l := open(b, newDatabase(b))
			return l, func(query string) error {
				_, err := l.DB().Exec(query)
				return err
			}
		},
		Peer: func(b *testing.B) storetest.Store {
			dsn := newDatabase(b)
			storetest.Must(b, open(b, dsn).Close())
			return storetest.NewPeer(b, pool(b, dsn, 64), "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint")
		},
		Fill: func(exec func(string) error, n int) error {
			return errors.Join(exec(fmt.Sprintf(`INSERT INTO dogen_records (id, fingerprint, owner, chosen, date, outcome)
				SELECT uuid_send(gen_random_uuid()), int8send(i) || int8send(i), i, true, extract(epoch FROM clock_timestamp()) * 1000000, repeat('x', 48)::bytea
				FROM generate_series(1::bigint, %d) AS i`, n)), exec("VACUUM ANALYZE dogen_records"))
		},
	}.Run(b)
}
