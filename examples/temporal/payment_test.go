package temporal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

type bank struct{ charges atomic.Int32 }

func (b *bank) Charge(_ context.Context, _ string, cents int64) (string, error) {
	if cents > 10_000 {
		return "", ErrDeclined
	}
	return fmt.Sprint("receipt ", b.charges.Add(1)), nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startTemporal runs the installed dev server on loopback. The SDK turns off its UI
// and its check for a newer version.
func startTemporal(ctx context.Context, t *testing.T) client.Client {
	program := testserver.Program(t, "temporal")
	server, err := testsuite.StartDevServer(ctx, testsuite.DevServerOptions{
		ExistingPath:  program,
		ClientOptions: &client.Options{HostPort: testserver.FreeAddr(t), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))},
		LogLevel:      "never",
		ExtraArgs:     []string{"--disable-config-file", "--disable-config-env"},
	})
	must(t, err)
	t.Cleanup(func() {
		server.Client().Close()
		must(t, server.Stop())
	})
	return server.Client()
}

func TestAnActivityThatIsRetriedChargesOnce(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	temporal := startTemporal(ctx, t)

	store, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "ledger.db"))
	must(t, err)
	defer store.Close()
	var b bank
	server := httptest.NewServer(NewBankDispatcher(&b, store))
	defer server.Close()
	transport := do.HTTP(server.URL)
	defer transport.Close()

	var filings atomic.Int32
	w := worker.New(temporal, "payments", worker.Options{})
	w.RegisterWorkflow(Pay)
	w.RegisterActivity(&Activities{Bank: NewBankClient(transport), File: func(ctx context.Context, _ string) error {
		if filings.Add(1); activity.GetInfo(ctx).Attempt == 1 {
			return errors.New("the archive is down")
		}
		return nil
	}})
	must(t, w.Start())
	defer w.Stop()

	pay := func(cents int64) (receipt string, err error) {
		run, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: "order-17", TaskQueue: "payments"}, Pay, Order{"ada", cents})
		must(t, err)
		err = run.Get(ctx, &receipt)
		return receipt, err
	}
	// The second workflow has the first one's id, and is a payment of its own.
	for n := int32(1); n <= 2; n++ {
		receipt, err := pay(500)
		must(t, err)
		if receipt != fmt.Sprint("receipt ", n) || b.charges.Load() != n || filings.Load() != 2*n {
			t.Fatalf("payment %d: %q after %d charges in %d attempts of the activity", n, receipt, b.charges.Load(), filings.Load())
		}
	}
	if _, err := pay(1_000_000); err == nil || !strings.Contains(err.Error(), "declined") {
		t.Errorf("got %v, want the workflow to end as declined", err)
	}
}
