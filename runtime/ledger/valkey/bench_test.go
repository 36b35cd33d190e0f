package valkey_test

import (
	"context"
	"testing"
	"time"

	client "github.com/valkey-io/valkey-go"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
)

func BenchmarkLedger(b *testing.B) {
	server := testserver.SharedValkey(b)
	storetest.CompareCallers(b, func(b *testing.B) (subject, peer storetest.Store) {
		config := client.MustParseURL(server.NewDatabase(b))
		config.DisableCache, config.PipelineMultiplex = true, -1 // as the ledger's is
		c, err := client.NewClient(config)
		storetest.Must(b, err)
		do(b, server, "FLUSHALL")
		return open(b, server.NewDatabase(b)), bare{c}
	})
}

// bare is the usual idempotency key: SET NX to claim it, and SET for the outcome.
type bare struct{ client.Client }

func (s bare) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	set := s.B().Set().Key(string(c.ID[:])).Value(string(c.Fingerprint[:])).Nx().Ex(5 * time.Minute)
	return ledger.Record{State: ledger.Yours}, s.Do(ctx, set.Build()).Error()
}

func (s bare) Finish(ctx context.Context, c ledger.Claim, outcome []byte) error {
	return s.Do(ctx, s.B().Set().Key(string(c.ID[:])).Value(client.BinaryString(outcome)).Keepttl().Build()).Error()
}

func (s bare) Close() error {
	s.Client.Close()
	return nil
}
