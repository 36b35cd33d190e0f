package flow

import (
	"context"
	"errors"
	"fmt"
	"sync"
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
	close   func() error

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
	e := &Engine{config: c, backend: b, names: map[string]bool{}, executions: map[string]*execution{}}
	e.ctx, e.cancel = context.WithCancelCause(context.Background())
	e.close = sync.OnceValue(func() error {
		e.mu.Lock()
		e.cancel(errClosed)
		e.mu.Unlock()
		waitBriefly(inBackground(e.busy.Wait))
		return errors.Join(b.close(), db.close())
	})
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
// unfinished.
func (e *Engine) Launch() error {
	e.mu.Lock()
	e.launched = true
	e.mu.Unlock()
	if !e.enter() {
		return fmt.Errorf("flow: launching: %w", errClosed)
	}
	defer e.busy.Done()
	if err := e.backend.launch(); err != nil {
		return fmt.Errorf("flow: launching: %w", err)
	}
	return nil
}

// Close interrupts the runs, and closes the database. Nothing is recorded as
// failed: the next [Engine.Launch] continues them. It waits up to 5 seconds for
// steps that ignore their context.
func (e *Engine) Close() error { return e.close() }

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
