package outboxtest

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

//go:generate go tool dogen

func TestMain(m *testing.M) {
	if where := os.Getenv(childVariable); where != "" {
		child(where)
	}
	os.Exit(testserver.Run(m).Run())
}

var ErrDeclined = errors.New("declined")

//do:object
//do:name test.Account
//do:transactional
type Account interface {
	// Do runs the function that the site keeps under the number.
	Do(ctx context.Context, script int) error
}

type script = func(ctx context.Context) error

// A site is one process's ledger, engine and objects, all on one database.
type site struct {
	store    store
	engine   *flow.Engine
	objects  *do.Dispatcher
	accounts *AccountNamespace
	onAlarm  func(ctx context.Context, name string) error

	mu      sync.Mutex
	scripts []script
}

type store interface {
	ledger.Transactor
	io.Closer
	DB() *sql.DB
}

var quiet = slog.New(slog.DiscardHandler)

func openStore(ctx context.Context, where string) (store, error) {
	if strings.HasPrefix(where, "postgres") {
		return postgres.Open(ctx, where)
	}
	return sqlite.Open(ctx, where)
}

func openEngine(ctx context.Context, where string) (*flow.Engine, error) {
	if strings.HasPrefix(where, "postgres") {
		return flow.OpenPostgres(ctx, where, flow.WithLogger(quiet))
	}
	return flow.OpenSQLite(ctx, where, flow.WithLogger(quiet))
}

// openSite leaves the engine for the caller to launch.
func openSite(ctx context.Context, where string, opts ...do.ServerOption) (s *site, err error) {
	s = new(site)
	if s.store, err = openStore(ctx, where); err != nil {
		return nil, err
	}
	if s.engine, err = openEngine(ctx, where); err != nil {
		return nil, errors.Join(err, s.store.Close())
	}
	open := func(_ context.Context, name string) (Account, error) {
		if name == "deaf" {
			return struct{ Account }{account{s, name}}, nil
		}
		return account{s, name}, nil
	}
	s.objects = NewAccountObjects(open, s.store, append(opts, do.WithLogger(quiet))...)
	s.accounts = NewAccountNamespace(do.InProcess(s.objects))
	flow.RegisterAlarms(s.engine, s.objects)
	return s, nil
}

func (s *site) close() error {
	return errors.Join(s.engine.Close(), s.objects.Shutdown(context.Background()), s.store.Close())
}

// keep returns the number under which Do runs fn.
func (s *site) keep(fn script) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts = append(s.scripts, fn)
	return len(s.scripts) - 1
}

// in runs fn as a transactional method of the object with the name.
func (s *site) in(ctx context.Context, name string, fn script) error {
	return s.accounts.GetByName(name).Do(ctx, s.keep(fn))
}

type account struct {
	*site
	name string
}

func (a account) Do(ctx context.Context, script int) error {
	a.mu.Lock()
	fn := a.scripts[script]
	a.mu.Unlock()
	return fn(ctx)
}

func (a account) Alarm(ctx context.Context) error { return a.onAlarm(ctx, a.name) }

// onBothStores gives each test a context whose end only a failing test comes near.
func onBothStores(t *testing.T, test func(t *testing.T, ctx context.Context, where string)) {
	t.Parallel()
	for name, create := range map[string]func(*testing.T) string{"sqlite": newFile, "postgres": newDatabase} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			where := create(t)
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
			defer cancel()
			test(t, ctx, where)
		})
	}
}

func newFile(t *testing.T) string     { return filepath.Join(t.TempDir(), "site.db") }
func newDatabase(t *testing.T) string { return testserver.SharedPostgres(t).NewDatabase(t) }

func newSite(t *testing.T, where string, opts ...do.ServerOption) *site {
	t.Helper()
	s, err := openSite(t.Context(), where, opts...)
	must(t, err)
	t.Cleanup(func() { must(t, s.close()) })
	return s
}

func (s *site) runs(t *testing.T, f flow.Filter) []flow.Run {
	t.Helper()
	runs, err := s.engine.Runs(t.Context(), f)
	must(t, err)
	return runs
}

// awaitIdle waits until no run is running.
func (s *site) awaitIdle(t *testing.T, ctx context.Context) {
	t.Helper()
	eventually(t, ctx, "the runs to end", func() bool { return len(s.runs(t, flow.Filter{Status: flow.Running, Limit: 1})) == 0 })
}

func eventually(t *testing.T, ctx context.Context, what string, holds func() bool) {
	t.Helper()
	for !holds() {
		if ctx.Err() != nil {
			t.Fatal("waited in vain for", what)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}
