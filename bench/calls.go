package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

// A goal is how many times a peer's calls a second dogen should make, at each of
// the concurrencies.
type goal struct {
	workload  workload
	own, peer string
	times     [len(concurrencies)]float64
}

var goals = []goal{
	{small, nameSocket, nameGRPC, [...]float64{1.7, 2.2}},
	{small, nameHTTP, nameBare, [...]float64{0.83, 0.83}},
	{small, nameHTTP, nameConnect, [...]float64{1, 1}},
	{small, nameIntercepted, nameGRPC, [...]float64{0.8, 0.8}},
	{order, nameSocket, nameGRPC, [...]float64{1.4, 1.3}},
	{order, nameHTTP, nameConnect, [...]float64{1, 1}},
}

func (r *report) calls(chosen ...workload) {
	all := allContestants(fullLedger())
	defer stopAll(all)
	contestants := slices.DeleteFunc(slices.Clone(all), func(c contestant) bool {
		return !slices.ContainsFunc(strings.Split(strings.ToLower(r.only), ","), func(word string) bool {
			return strings.Contains(strings.ToLower(c.name), word)
		})
	})
	if len(contestants) == 0 {
		fmt.Fprintf(os.Stderr, "bench: -only %s names no contestant\n", r.only)
		os.Exit(2)
	}
	base := contestants[max(slices.IndexFunc(contestants, func(c contestant) bool { return c.name == nameGRPC }), 0)].name
	for _, w := range chosen {
		rounds := r.rounds
		if w == small {
			rounds *= 3
		}
		s := race(contestants, w, rounds, r.span)
		s.print(w.String(), contestants, base)
		for _, g := range goals {
			own, ownRan := s[g.own]
			peer, peerRan := s[g.peer]
			for at, callers := range concurrencies {
				if g.workload == w && ownRan && peerRan {
					r.atLeast(fmt.Sprintf("%v, %d calling: the rate of %s over that of %s", w, callers, g.own, g.peer), peer[at].micros/own[at].micros, g.times[at])
				}
			}
		}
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
