package flow

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// failures are the calls of one step that have certainly not run. The step's function may go
// on to repeat such a call, or make another in its place. So the failure is recorded, and
// the next execution gets it again:
//
//	execution  call        key  outcome
//	1          charge      1    not run, which is recorded
//	1          the repeat  2    runs, and the process dies
//	2          charge      1    not run, from the history; if it were sent, it would run too
//	2          the repeat  2    a replay
type failures struct {
	path       string            // of the step
	earlier    map[string]record // by key
	unrecorded atomic.Bool       // the execution was halted before one was stored, so no call may follow
}

// A stepScope gives keys and ids to the code that runs inside a [Step].
type stepScope struct {
	key          string
	inDoubtSince time.Time
	execution    *execution
	logger       *slog.Logger
	failures     *failures

	mu     sync.Mutex
	counts map[string]int
}

// stepContext returns the context to pass to the step's function.
func (e *stepScope) stepContext(ctx context.Context) context.Context {
	return scope.With(ctx, scope.Scope{Key: e.key, Record: wire.Hash(e.key), Shared: scope.From(ctx).Shared, Orchestration: e})
}

// child returns the scope of a nested step or of a branch, which has its own
// counts.
func (e *stepScope) child(name string) *stepScope {
	return &stepScope{key: innerKey(e.key, name, e.count(name)), inDoubtSince: e.inDoubtSince, execution: e.execution, logger: e.logger, failures: e.failures, counts: map[string]int{}}
}

// count numbers the uses of each target apart, so that a call that only one
// execution makes does not shift the keys of other methods.
func (e *stepScope) count(target string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.counts[target]++
	return e.counts[target]
}

// keyFor returns the key of the next call of a target, and what the history has about it.
func (e *stepScope) keyFor(target string, declared []callerr.Declaration) (scope.StepKey, error) {
	own := scope.StepKey{Key: innerKey(e.key, target, e.count(target)), InDoubtSince: e.inDoubtSince}
	if e.failures.unrecorded.Load() {
		return own, context.Cause(e.execution.ctx)
	}
	if earlier, ok := e.failures.earlier[own.Key]; ok {
		own.NotRun = earlier.Error.restore(declared)
		own.Status, _ = strconv.Atoi(string(earlier.Value))
	}
	own.RecordNotRun = func(cause error, status int) {
		r, err := e.execution, context.Cause(e.execution.ctx)
		if err == nil {
			// Doubt keeps the step itself in doubt, for a worker of any release.
			_, err = r.journal.write(record{
				Kind: kindPostponed, Step: e.failures.path, Key: own.Key, Doubt: true,
				Error: storeError(cause, declared), Value: []byte(strconv.Itoa(status)),
			})
		}
		if err != nil {
			r.halt(err)
			e.failures.unrecorded.Store(true)
		}
	}
	return own, nil
}

// Call implements [scope.Orchestration].
func (e *stepScope) Call(ctx context.Context, c *scope.Call) error {
	if c.Err != nil {
		if callErr, ok := errors.AsType[*do.Error](c.Err); ok {
			callErr.InDoubt = callErr.InDoubt || !e.inDoubtSince.IsZero() // an earlier build may have sent it
		}
		return c.Err
	}
	own, err := e.keyFor(methodTarget(c.Service, c.Object, c.Method), declaredBy(c))
	if err != nil || own.NotRun != nil {
		return cmp.Or(err, own.NotRun)
	}
	key, since := cmp.Or(c.Key, own.Key), own.InDoubtSince
	for tries := 0; ; tries++ {
		began := time.Now()
		sent := e.execution.tryCall(ctx, c, key, since, c.Results)
		if since.IsZero() && sent.MayHaveRun {
			since = began
		}
		if failure, ok := errors.AsType[*do.Error](sent.Err); ok && !failure.InDoubt {
			own.RecordNotRun(sent.Err, 0)
			return sent.Err
		}
		// After a cancellation fn can do nothing about a call in doubt, so that is seen through here.
		if !sent.Transient || sent.Misconfigured || since.IsZero() || !cancelled(ctx) || givenUp(ctx) || e.execution.ctx.Err() != nil {
			return sent.Err
		}
		if tries > 0 {
			e.execution.sleepShielded(ctx, pauseAfter(tries-1, sent))
		}
	}
}

// Request implements [scope.Orchestration].
func (e *stepScope) Request(route string) (scope.StepKey, error) {
	return e.keyFor(route, alwaysDeclared)
}
