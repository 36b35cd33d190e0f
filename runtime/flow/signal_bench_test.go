package flow_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/flow"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func benchEngine(b *testing.B, where string) *flow.Engine {
	e, err := openStore(b.Context(), where, flow.WithLogger(slog.New(slog.DiscardHandler)))
	check(b, err)
	b.Cleanup(func() { check(b, e.Close()) })
	return e
}

func benchBothStores(b *testing.B, bench func(b *testing.B, where string)) {
	b.Run("sqlite", func(b *testing.B) { bench(b, filepath.Join(b.TempDir(), "runs.db")) })
	b.Run("postgres", func(b *testing.B) { bench(b, testserver.SharedPostgres(b).NewDatabase(b)) })
}

// BenchmarkSignal measures from the call of Signal to the return of Wait. The sender is
// the engine that executes the run, or another.
func BenchmarkSignal(b *testing.B) {
	benchBothStores(b, func(b *testing.B, where string) {
		worker, received := benchEngine(b, where), make(chan time.Time, 1)
		o := flow.Register(worker, "listen", func(ctx context.Context, _ int) (int, error) {
			for {
				if _, err := flow.Wait[int](ctx, "ping"); err != nil {
					return 0, err
				}
				received <- time.Now()
			}
		})
		check(b, worker.Launch())
		check(b, o.Start(b.Context(), "run", 0))
		for name, sender := range map[string]*flow.Engine{"same": worker, "other": benchEngine(b, where)} {
			b.Run(name, func(b *testing.B) {
				var took []time.Duration
				for b.Loop() {
					time.Sleep(time.Duration(10+len(took)*37%100) * time.Millisecond) // out of step with any poll
					sent := time.Now()
					check(b, sender.Signal(b.Context(), "run", "ping", 1))
					took = append(took, (<-received).Sub(sent))
				}
				slices.Sort(took)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
			})
		}
	})
}

// BenchmarkWaiting reports what PostgreSQL counts while runs do nothing but wait.
func BenchmarkWaiting(b *testing.B) {
	ctx, where := b.Context(), testserver.SharedPostgres(b).NewDatabase(b)
	worker := benchEngine(b, where)
	o := flow.Register(worker, "wait", func(ctx context.Context, _ int) (int, error) { return flow.Wait[int](ctx, "never") })
	check(b, worker.Launch())
	conn, err := pgx.Connect(ctx, where)
	check(b, err)
	defer conn.Close(ctx)
	counters := func() (transactions, rows float64) {
		check(b, conn.QueryRow(ctx, `SELECT xact_commit + xact_rollback, tup_returned + tup_fetched
			FROM pg_stat_database WHERE datname = current_database()`).Scan(&transactions, &rows))
		return transactions, rows
	}
	var started atomic.Int64
	for _, n := range []int64{100, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var starters sync.WaitGroup
			for range 16 {
				starters.Go(func() {
					for i := started.Add(1); i <= n; i = started.Add(1) {
						if err := o.Start(ctx, fmt.Sprint(i), 0); err != nil {
							b.Error(err)
						}
					}
				})
			}
			starters.Wait()
			started.Store(n)
			for records := int64(0); records < 2*n && !b.Failed(); time.Sleep(time.Second) { // began and opened
				check(b, conn.QueryRow(ctx, `SELECT count(*) FROM dogen_flow.operation_outputs`).Scan(&records))
			}
			_, err := conn.Exec(ctx, `VACUUM ANALYZE`) // or autovacuum's reads would be counted
			check(b, err)
			time.Sleep(12 * time.Second) // an idle connection reports its counts within 10
			transactions, rows := counters()
			for b.Loop() {
				time.Sleep(20 * time.Second)
			}
			transactionsAfter, rowsAfter := counters()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric((transactionsAfter-transactions)/b.Elapsed().Seconds(), "transactions/s")
			b.ReportMetric((rowsAfter-rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

// BenchmarkContinueAsNew reports the live heap after 100 rounds of one step, and after 1,000.
func BenchmarkContinueAsNew(b *testing.B) {
	benchBothStores(b, func(b *testing.B, where string) {
		worker := benchEngine(b, where)
		o := flow.Register(worker, "loop", func(ctx context.Context, round int) (int, error) {
			if round == 100 || round == 1000 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.GC() // the first only ages what pools hold
				runtime.ReadMemStats(&stats)
				b.ReportMetric(float64(stats.HeapAlloc)/1024, fmt.Sprint("KiB-at-", round))
			}
			if err := flow.Sleep(ctx, 0); err != nil || round == 1000 {
				return round, err
			}
			return 0, flow.ContinueAsNew(round + 1)
		})
		check(b, worker.Launch())
		for b.Loop() {
			_, err := o.Call(b.Context(), "", 0)
			check(b, err)
		}
	})
}
