package flow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// closeWait bounds each wait for something that has been told to end.
const closeWait = 5 * time.Second

var errClosed = errors.New("the engine is closed")

// An Engine drives runs and keeps their histories. Open it, [Register] the
// orchestrators, and [Engine.Launch] it. An engine that is not launched drives
// nothing, and can still inspect and manage runs. It is safe for concurrent use.
type Engine struct {
	config
	backend *backend
	keeper  atomic.Pointer[keeper] // set once it drives runs

	closeDatabase func() error
	closeOnce     sync.Once
	closeErr      error

	// ctx ends before the backend closes, so that runs can still write as they unwind.
	ctx    context.Context
	cancel context.CancelCauseFunc
	busy   sync.WaitGroup

	mu         sync.Mutex
	names      map[string]bool
	launched   bool
	executions map[string]*execution
}

func newEngine(c config, b *backend, db database) *Engine {
	e := &Engine{config: c, backend: b, closeDatabase: db.close, names: map[string]bool{}, executions: map[string]*execution{}}
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	return e
}

// inBackground calls fn on a goroutine, and closes the channel when that ends.
func inBackground(fn func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	return done
}

// waitBriefly waits for done for at most closeWait, since user code may ignore its
// context.
func waitBriefly(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(closeWait):
	}
}

// Launch starts driving runs, first of all those that this [Process] left
// unfinished. From then on the process holds a [Lease], and takes over from those
// that lose theirs. With [StartOnly], it only readies the engine for Start.
func (e *Engine) Launch() error {
	e.mu.Lock()
	again := e.launched
	e.launched = true
	names := slices.Sorted(maps.Keys(e.names))
	e.mu.Unlock()
	if !e.enter() {
		return fmt.Errorf("flow: launching: %w", errClosed)
	}
	defer e.busy.Done()
	if again {
		return errors.New("flow: launching: the engine is launched already")
	}
	if err := e.launch(names); err != nil {
		return fmt.Errorf("flow: launching: %w", err)
	}
	return nil
}

func (e *Engine) launch(orchestrators []string) error {
	queues, err := e.backend.declareQueues(orchestrators)
	if err != nil || e.startOnly {
		return err
	}
	// The lease comes first, so that no run is ever claimed without one.
	k, err := newKeeper(e)
	if err != nil {
		return err
	}
	if err := e.backend.launch(queues); err != nil {
		return err
	}
	e.keeper.Store(k)
	e.busy.Go(k.run)
	e.busy.Go(func() { e.backend.watchMessages(e.ctx, e.announce) })
	if e.retention > 0 {
		e.busy.Go(e.deleteOldRuns)
	}
	return nil
}

// Close interrupts the runs, and closes the database. Nothing is recorded as
// failed: the next [Engine.Launch] continues them, or another process does once the
// [Lease] has run out. It waits up to 5 seconds for steps that ignore their context.
func (e *Engine) Close() error {
	e.closeOnce.Do(func() { e.closeErr = e.shutDown(func() error { return nil }) })
	return e.closeErr
}

// shutDown ends the executions, calls last, and closes the database.
func (e *Engine) shutDown(last func() error) error {
	e.mu.Lock()
	e.cancel(errClosed)
	e.mu.Unlock()
	waitBriefly(inBackground(e.busy.Wait))
	return errors.Join(e.backend.close(), last(), e.closeDatabase())
}

// enter keeps the database open until the caller calls busy.Done. It returns false
// if the engine is already closing.
func (e *Engine) enter() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		return false
	}
	e.busy.Add(1)
	return true
}

// withCancelFrom returns a context that also ends when limit does.
func withCancelFrom(ctx, limit context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(limit, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}

// track makes r the execution of its run in this process, until untrack.
func (e *Engine) track(r *execution) (untrack func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if earlier := e.executions[r.id]; earlier != nil {
		earlier.halt(errNotOwner)
	}
	e.executions[r.id] = r
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.executions[r.id] == r {
			delete(e.executions, r.id)
		}
	}
}

// execution returns the execution of a run in this process, or nil.
func (e *Engine) executionOf(id string) *execution {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.executions[id]
}
