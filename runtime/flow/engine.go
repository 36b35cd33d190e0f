package flow

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// closeWait bounds each wait for something that has been told to end.
const closeWait = 5 * time.Second

var errClosed = errors.New("the engine is closed")

// An Engine drives runs and keeps their histories. Open it, [Register] the
// orchestrators, and [Engine.Launch] it. An engine that is not launched drives
// nothing, and can still inspect and manage runs. It is safe for concurrent use.
type Engine struct {
	config
	root  dbos.Context
	close func() error

	// life ends before root does, so that runs can still write as they unwind.
	life context.Context
	end  context.CancelCauseFunc
	busy sync.WaitGroup

	mu       sync.Mutex
	names    map[string]bool
	launched bool
	driving  map[string]*run
}

func newEngine(c config, root dbos.Context, closeStore func() error) *Engine {
	e := &Engine{config: c, root: root, names: map[string]bool{}, driving: map[string]*run{}}
	e.life, e.end = context.WithCancelCause(context.Background())
	e.close = sync.OnceValue(func() error {
		e.mu.Lock()
		e.end(errClosed)
		e.mu.Unlock()
		awaitEnd(inBackground(e.busy.Wait))
		return closeStore()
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

// awaitEnd waits for done, but not for code that ignores its context.
func awaitEnd(done <-chan struct{}) {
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
	if err := dbos.Launch(e.root); err != nil {
		return fmt.Errorf("flow: launching: %w", err)
	}
	return nil
}

// Close interrupts the runs, and closes the database. Nothing is recorded as
// failed: the next [Engine.Launch] continues them. It waits up to 5 seconds for
// steps that ignore their context.
func (e *Engine) Close() error { return e.close() }

// enter holds off the closing of the database until busy.Done, unless it is too late.
func (e *Engine) enter() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life.Err() != nil {
		return false
	}
	e.busy.Add(1)
	return true
}

// client returns the store, bounded by ctx and by the engine's life.
func (e *Engine) client(ctx context.Context) (dbos.Client, context.CancelFunc) {
	ctx, cancel := within(ctx, e.life)
	return dbos.From(e.root, ctx), cancel
}

// within returns a context that also ends when limit does.
func within(ctx, limit context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(limit, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}

// track makes r the execution of its run in this process, until untrack.
func (e *Engine) track(r *run) (untrack func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if earlier := e.driving[r.id]; earlier != nil {
		earlier.halt(errLost)
	}
	e.driving[r.id] = r
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.driving[r.id] == r {
			delete(e.driving, r.id)
		}
	}
}

// execution returns the execution of a run in this process, or nil.
func (e *Engine) execution(id string) *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.driving[id]
}
