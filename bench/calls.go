package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func (r *report) calls() {
	contestants := allContestants(fullLedger())
	defer stopAll(contestants)

	s := race(contestants, small, 3*r.rounds, r.span)
	s.print(small.String(), contestants, nameGRPC)
	for at, callers := range []string{"1 caller", fmt.Sprint(manyCallers, " callers")} {
		r.atLeast("socket: calls a second over grpc-go's, "+callers, s[nameGRPC][at].micros/s[nameSocket][at].micros, [...]float64{1.3, 2}[at])
		r.atMost("HTTP: time over bare net/http's, "+callers, s[nameHTTP][at].micros/s[nameBare][at].micros, 1.2)
		r.atMost("HTTP: time over connect-go's, "+callers, s[nameHTTP][at].micros/s[nameConnect][at].micros, 1)
	}
	for _, w := range []workload{order, large} {
		race(contestants, w, r.rounds, r.span).print(w.String(), contestants, nameGRPC)
	}
}

func stopAll(contestants []contestant) {
	for _, c := range contestants {
		c.stop()
	}
}

// ledgers needs a testing.TB to start PostgreSQL, which is why it runs as a benchmark.
func (r *report) ledgers() {
	testing.Init()
	done := false
	testing.Benchmark(func(b *testing.B) {
		if !done {
			r.raceLedgers(testserver.StartPostgres(b).NewDatabase(b))
			done = true
		}
	})
	if !done {
		fmt.Fprintln(os.Stderr, "bench: PostgreSQL is not installed or did not start, so its row is left out")
		r.raceLedgers("")
	}
}

func (r *report) raceLedgers(dsn string) {
	dir := must(os.MkdirTemp("", "dogen-bench"))
	defer os.RemoveAll(dir)
	file := must(sqlite.Open(context.Background(), filepath.Join(dir, "ledger.db")))
	defer file.Close()
	contestants := []contestant{dogen("memory", ledger.NewMemory(), overSocket), dogen("SQLite", file, overSocket)}
	if dsn != "" {
		server := must(postgres.Open(context.Background(), dsn))
		defer server.Close()
		contestants = append(contestants, dogen("PostgreSQL", server, overSocket))
	}
	defer stopAll(contestants)
	race(contestants, small, r.rounds, 3*r.span).print("A small call over socket, by ledger", contestants, "memory")
}
