package ordertest

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

var (
	orders   = flag.Int("orders", 100, "orders to place")
	kills    = flag.Int("kills", 4, "workers to kill")
	restarts = flag.Int("restarts", 1, "times to kill and restart PostgreSQL")
)

// patience bounds each wait for progress. Only a test that fails comes near it.
const patience = 3 * time.Minute

// A customer says what happens to an order, and how it may then end. An order that is
// approved or cancelled in good time has no timeout to hide a lost signal behind.
type customer struct {
	approves, cancels bool
	watches           bool // and acts only once the charge has begun
	timeout           time.Duration
	may               []ending
}

var customers = []customer{
	{approves: true, timeout: time.Hour, may: []ending{shipped}},
	{timeout: time.Second, may: []ending{timedOut}},
	{approves: true, timeout: 500 * time.Millisecond, may: []ending{shipped, timedOut}},
	{cancels: true, timeout: time.Hour, may: []ending{refunded, uncharged}},
	{approves: true, cancels: true, watches: true, timeout: time.Hour, may: []ending{shipped, refunded, uncharged}},
}

// A front is the process that takes orders and drives none.
type front struct {
	*testing.T
	engine *flow.Engine
	orders *flow.Orchestrator[order, ending]
}

// insist repeats a request until it is answered, as a client does while the database is down.
func (f front) insist(request func(context.Context) error) {
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	for err := request(ctx); err != nil && !errors.Is(err, flow.ErrFinished); err = request(ctx) {
		if ctx.Err() != nil {
			f.Errorf("gave up: %v", err)
			return
		}
		retry.Sleep(ctx, 100*time.Millisecond)
	}
}

func (f front) place(n int) {
	id, c, random := fmt.Sprint(n), customers[n%len(customers)], rand.New(rand.NewPCG(1, uint64(n)))
	f.insist(func(ctx context.Context) error { return f.orders.Start(ctx, id, order{id, c.timeout}) })
	if c.watches {
		f.insist(func(ctx context.Context) error {
			steps, err := f.engine.History(ctx, id)
			if err == nil && len(steps) == 0 {
				err = fmt.Errorf("order %s has not begun", id)
			}
			return err
		})
	}
	retry.Sleep(f.Context(), time.Duration(random.IntN(1500))*time.Millisecond)
	if c.approves {
		f.insist(func(ctx context.Context) error {
			return f.engine.Signal(do.WithKey(ctx, "approval"), id, "approval", true)
		})
	}
	if c.cancels {
		f.insist(func(ctx context.Context) error { return f.engine.Cancel(ctx, id) })
	}
}

// awaitRunning waits until the running runs satisfy a condition.
func (f front) awaitRunning(what string, holds func([]flow.Run) bool) {
	f.insist(func(ctx context.Context) error {
		runs, err := f.engine.Runs(context.WithoutCancel(ctx), flow.Filter{Status: flow.Running})
		if err == nil && !holds(runs) {
			err = fmt.Errorf("waiting for %s, with %d running, such as %+v", what, len(runs), runs[:min(3, len(runs))])
		}
		return err
	})
	if f.Failed() {
		f.FailNow()
	}
}

func TestOrdersFinishWhileWorkersAndTheDatabaseDie(t *testing.T) {
	server := testserver.StartPostgres(t)
	dsn, quiet := server.NewDatabase(t), slog.New(slog.DiscardHandler)
	store, err := postgres.Open(t.Context(), dsn)
	must(t, err)
	defer store.Close()
	_, err = store.DB().ExecContext(t.Context(), createEffects)
	must(t, err)
	web := httptest.NewServer(NewShopDispatcher(shop{}, store, do.WithLogger(quiet)))
	t.Cleanup(web.Close)

	engine, err := flow.OpenPostgres(t.Context(), dsn, flow.StartOnly(), flow.Process("front"), flow.WithLogger(quiet))
	must(t, err)
	defer engine.Close()
	f := front{t, engine, flow.Register(engine, "order", checkout{}.fulfil)}
	must(t, engine.Launch())
	var workers [3]worker
	for i := range workers {
		workers[i] = startWorker(t, fmt.Sprint("worker-", i), dsn, web.URL)
	}

	// A share of the orders comes before each fault, so that every fault meets runs at every stage.
	var placing sync.WaitGroup
	t.Cleanup(placing.Wait)
	faults, killed, orphaned := max(1, *kills+*restarts), 0, 0
	for i := range faults {
		f.awaitRunning("the backlog to shrink", func(runs []flow.Run) bool { return len(runs) <= 4**orders/faults })
		for n := i * *orders / faults; n < (i+1)**orders/faults; n++ {
			placing.Go(func() { f.place(n) })
		}
		time.Sleep(time.Duration(200+i*137%500) * time.Millisecond)
		if (i+1)**restarts/faults > i**restarts/faults {
			server.Kill()
			must(t, server.Start())
		} else if killed < *kills {
			victim, held := busiest(f, workers[:])
			victim.kill()
			*victim = startWorker(t, fmt.Sprint("worker-", len(workers)+killed), dsn, web.URL)
			killed, orphaned = killed+1, orphaned+held
		}
	}
	placing.Wait()
	f.awaitRunning("the last run", func(runs []flow.Run) bool { return len(runs) == 0 })
	t.Logf("%d orders, %d kills of workers that held %d runs, %d restarts of PostgreSQL: %v", *orders, killed, orphaned, *restarts, f.judge(store.DB()))
}

// busiest returns the worker that has the most runs, once any has one.
func busiest(f front, workers []worker) (found *worker, most int) {
	found = &workers[0]
	f.awaitRunning("a worker to take a run", func(runs []flow.Run) bool {
		held := map[string]int{}
		for _, run := range runs {
			held[run.Process]++
		}
		for i, w := range workers {
			if held[w.name] > most {
				found, most = &workers[i], held[w.name]
			}
		}
		return most > 0 || len(runs) == 0
	})
	return found, most
}

// judge holds each order's ending against its customer and its effects, and counts the endings.
func (f front) judge(db *sql.DB) map[ending]int {
	endings := map[ending]int{}
	for n := range *orders {
		id, effects := fmt.Sprint(n), ""
		f.insist(func(ctx context.Context) error {
			return db.QueryRowContext(ctx, `SELECT coalesce(string_agg(effect, ' ' ORDER BY n), '') FROM effects WHERE id = $1`, id).Scan(&effects)
		})
		end, err := f.orders.Await(f.Context(), id)
		if may := customers[n%len(customers)].may; err != nil || !slices.Contains(may, end) || effects != effectsOf[end] {
			history, _ := f.engine.History(f.Context(), id)
			f.Errorf("order %s ended with %q, %v, and had the effects %q; it may end with %q\n%+v", id, end, err, effects, may, history)
		}
		endings[end]++
	}
	return endings
}
