//go:build linux

package crashtest

import (
	"context"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/testkit/anystore"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

// losslessSuffix, after a PostgreSQL URL, declares that failover is lossless.
const losslessSuffix = "#lossless"

// open opens a store. Random keys expire within a long run, so that collection is
// killed and restarted too.
func open(ctx context.Context, source string) (anystore.Store, error) {
	opts := []ledger.Option{ledger.Retention(90*time.Second, 24*time.Hour)}
	source, lossless := strings.CutSuffix(source, losslessSuffix)
	if lossless {
		opts = append(opts, postgres.LosslessFailover())
	}
	return anystore.Open(ctx, source, opts...)
}
