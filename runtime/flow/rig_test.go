package flow_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
)

func TestMain(m *testing.M) {
	if order := os.Getenv(childVariable); order != "" {
		child(order)
		return
	}
	goleak.VerifyTestMain(testserver.Run(m))
}

// patience bounds every wait. Only a test that fails comes near it.
const patience = time.Minute

// openStore opens a file or a database, whichever where is.
func openStore(ctx context.Context, where string, opts ...flow.Option) (*flow.Engine, error) {
	if strings.HasPrefix(where, "postgres") {
		return flow.OpenPostgres(ctx, where, opts...)
	}
	return flow.OpenSQLite(ctx, where, opts...)
}

func onBothStores(t *testing.T, test func(t *testing.T, where string)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, newFile(t))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, testserver.SharedPostgres(t).NewDatabase(t))
	})
}

// emptyFile is migrated once, since that takes longer than most tests.
var emptyFile = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "flow")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "runs.db")
	e, err := flow.OpenSQLite(context.Background(), path)
	if err == nil {
		err = e.Close()
	}
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})

func newFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "runs.db")
	content, err := emptyFile()
	must(t, err)
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

type (
	code = func(ctx context.Context, in string) (string, error)
	// A fault stands between the stub and the dispatcher, which deliver calls.
	fault = func(ctx context.Context, a *do.Attempt, deliver func() *do.Reply) (*do.Reply, error)
)

// A rig is a bank, and the successive deployments of one orchestrator that calls it.
// Its run has the id "run".
type rig struct {
	*testing.T
	ctx     context.Context
	where   string
	options []flow.Option
	bank    Bank // the stub
	server  bank
	reached chan struct{}
	release atomic.Bool

	engine       *flow.Engine
	orchestrator *flow.Orchestrator[string, string]

	mu         sync.Mutex
	dispatcher *do.Dispatcher
	fault      fault
	attempts   []do.Attempt
	log        bytes.Buffer
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return rigOn(t, newFile(t))
}

func rigOn(t *testing.T, where string) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, where: where, reached: make(chan struct{}, 100)}
	r.bank = NewBankClient(do.NewTransport(r))
	r.restartBank()
	return r
}

// restartBank gives the bank an empty ledger, whose horizon is now.
func (r *rig) restartBank() {
	d := NewBankDispatcher(&r.server, ledger.NewMemory(), do.WithLogger(slog.New(slog.DiscardHandler)))
	r.Cleanup(func() { must(r.T, d.Shutdown(context.Background())) })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dispatcher = d
}

func (r *rig) Send(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
	r.mu.Lock()
	d, fault := r.dispatcher, r.fault
	r.attempts = append(r.attempts, *a)
	r.mu.Unlock()
	deliver := func() *do.Reply { return d.Serve(ctx, a) }
	if fault != nil {
		return fault(ctx, a, deliver)
	}
	return deliver(), nil
}

func (r *rig) inject(f fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = f
}

// holdReply lets the method run, and keeps its reply until the caller leaves.
func (r *rig) holdReply(ctx context.Context, _ *do.Attempt, deliver func() *do.Reply) (*do.Reply, error) {
	deliver()
	r.reached <- struct{}{}
	<-ctx.Done()
	return nil, ctx.Err()
}

func refuse(context.Context, *do.Attempt, func() *do.Reply) (*do.Reply, error) {
	return nil, do.NotSent(errors.New("connection refused"))
}

func (r *rig) sent() []do.Attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.attempts)
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) open(opts ...flow.Option) *flow.Engine {
	r.Helper()
	logger := flow.WithLogger(slog.New(slog.NewTextHandler(r, nil)))
	e, err := openStore(r.ctx, r.where, slices.Concat([]flow.Option{logger}, r.options, opts)...)
	must(r.T, err)
	r.Cleanup(func() { must(r.T, e.Close()) })
	return e
}

// launch starts a process that runs fn, beside any other.
func (r *rig) launch(fn code, opts ...flow.Option) {
	r.Helper()
	r.engine = r.open(opts...)
	r.orchestrator = flow.Register(r.engine, "test", fn)
	must(r.T, r.engine.Launch())
}

func (r *rig) start(fn code) {
	r.Helper()
	r.launch(fn)
	must(r.T, r.orchestrator.Start(r.ctx, "run", "in"))
}

// interrupt starts fn, and closes the engine once the run has come to pause or holdReply.
func (r *rig) interrupt(fn code) {
	r.Helper()
	r.start(fn)
	r.awaitReached()
	must(r.T, r.engine.Close())
}

func (r *rig) awaitReached() {
	r.Helper()
	select {
	case <-r.reached:
	case <-r.ctx.Done():
		r.Fatalf("the run did not get there:\n%s", r.logged())
	}
}

// deploy replaces the process with one that runs fn, and clears the way for it.
func (r *rig) deploy(fn code) {
	r.Helper()
	must(r.T, r.engine.Close())
	r.inject(nil)
	r.release.Store(true)
	r.launch(fn)
}

// mend is deploy for a run that has stopped.
func (r *rig) mend(fn code) {
	r.Helper()
	must(r.T, r.engine.Close())
	admin := r.open()
	must(r.T, admin.Resume(r.ctx, "run"))
	r.engine = admin
	r.deploy(fn)
}

// pause is a step that lasts until the next deployment.
func (r *rig) pause(ctx context.Context) {
	_, _ = flow.Step(ctx, "pause", func(ctx context.Context) (bool, error) {
		if !r.release.Load() {
			r.reached <- struct{}{}
			<-ctx.Done()
		}
		return true, ctx.Err()
	})
}

func (r *rig) await() (string, error) { return r.orchestrator.Await(r.ctx, "run") }

func (r *rig) wantResult(want string) {
	r.Helper()
	if got, err := r.await(); got != want || err != nil {
		r.Fatalf("got %q, %v; want %q\n%s", got, err, want, r.logged())
	}
}

func (r *rig) wantStopped(reason ...string) {
	r.Helper()
	_, err := r.await()
	if !errors.Is(err, flow.ErrStopped) {
		r.Fatalf("got %v, want ErrStopped", err)
	}
	wantError(r.T, err, reason...)
}

func (r *rig) wantEffects(want ...string) {
	r.Helper()
	wantList(r.T, "effects", r.server.noted(), want...)
}

func (r *rig) history() []flow.Entry {
	r.Helper()
	history, err := r.engine.History(r.ctx, "run")
	must(r.T, err)
	return history
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for !holds() {
		if r.ctx.Err() != nil {
			r.Fatalf("waited in vain for %s:\n%s", what, r.logged())
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func (r *rig) awaitPostponed() {
	r.Helper()
	r.eventually("a postponement", func() bool { return strings.Contains(r.logged(), "step postponed") })
}

// charge is an orchestrator of one call.
func (r *rig) charge(ctx context.Context, _ string) (string, error) { return r.bank.Charge(ctx, "ada") }
