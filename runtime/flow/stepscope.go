package flow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// A stepScope gives keys and ids to the code that runs inside a [Step].
type stepScope struct {
	key          string
	inDoubtSince time.Time
	execution    *execution
	logger       *slog.Logger

	mu     sync.Mutex
	counts map[string]int
	unused map[string][]unusedKey // by target
}

// An unusedKey is that of a call which has certainly not run.
type unusedKey struct {
	key     string
	content []byte
}

// stepContext returns the context to pass to the step's function.
func (e *stepScope) stepContext(ctx context.Context) context.Context {
	return scope.With(ctx, scope.Scope{Key: e.key, Record: wire.Hash(e.key), Shared: scope.From(ctx).Shared, Orchestration: e})
}

// child returns the scope of a nested step or of a branch, which has its own
// counts.
func (e *stepScope) child(name string) *stepScope {
	return &stepScope{key: innerKey(e.key, name, e.count(name)), inDoubtSince: e.inDoubtSince, execution: e.execution, logger: e.logger, counts: map[string]int{}}
}

// count numbers the uses of each target apart, so that a call that only one
// execution makes does not shift the keys of other methods.
func (e *stepScope) count(target string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.counts[target]++
	return e.counts[target]
}

// keyFor returns the key of the next call of a target. A call that repeats one which has
// not run takes its key, since the next execution may succeed at the first try:
//
//	execution  call        key  outcome
//	1          charge      1    not run
//	1          the repeat  1    runs, and the process dies
//	2          charge      1    a replay; had the repeat used key 2, this would run too
func (e *stepScope) keyFor(target string, content func() []byte) scope.StepKey {
	content = sync.OnceValue(content)
	key, reused := e.takeUnused(target, content)
	if !reused {
		key = innerKey(e.key, target, e.count(target))
	}
	return scope.StepKey{Key: key, InDoubtSince: e.inDoubtSince, GiveBack: func() {
		if content() == nil {
			return
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.unused == nil {
			e.unused = map[string][]unusedKey{}
		}
		e.unused[target] = append(e.unused[target], unusedKey{key, content()})
	}}
}

func (e *stepScope) takeUnused(target string, content func() []byte) (key string, found bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, unused := range e.unused[target] {
		if bytes.Equal(unused.content, content()) {
			e.unused[target] = slices.Delete(e.unused[target], i, i+1)
			return unused.key, true
		}
	}
	return "", false
}

// Call implements [scope.Orchestration].
func (e *stepScope) Call(ctx context.Context, c *scope.Call) error {
	if c.Err != nil {
		if callErr, ok := errors.AsType[*do.Error](c.Err); ok {
			callErr.InDoubt = callErr.InDoubt || !e.inDoubtSince.IsZero() // an earlier build may have sent it
		}
		return c.Err
	}
	own := e.keyFor(methodTarget(c.Service, c.Object, c.Method), func() []byte { return []byte(argsHash(c)) })
	key, since := cmp.Or(c.Key, own.Key), own.InDoubtSince
	for tries := 0; ; tries++ {
		began := time.Now()
		sent := e.execution.tryCall(ctx, c, key, since, c.Results)
		if since.IsZero() && sent.MayHaveRun {
			since = began
		}
		if failure, ok := errors.AsType[*do.Error](sent.Err); ok && !failure.InDoubt {
			own.GiveBack()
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
func (e *stepScope) Request(route string, content func() []byte) (scope.StepKey, error) {
	return e.keyFor(route, content), nil
}
