package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// Step runs fn and records its outcome, which a replay gets instead. fn need not
// be deterministic, but it must be idempotent: after a crash in the middle it runs
// again. The result is stored as JSON, and the error as [Sentinel] describes. An
// error is an outcome like any other. If the engine is closing, the step stays open,
// unless fn succeeds without having looked at its context.
//
// [Engine.Cancel] ends fn's context, and Step waits for fn. A Step that has not begun by
// then fails without calling fn.
//
// Inside fn, [do.Key] and [do.DeriveKey] are the same every time. A call that fn
// makes through a stub or a [do.RoundTripper] is no step of its own, and its
// failure is fn's to handle. The nth call of each method gets the same key every
// time. A Step inside fn is not recorded either, and has a key of its own.
func Step[T any](ctx context.Context, name string, fn func(context.Context) (T, error)) (result T, err error) {
	name = "flow.Step " + storable(name)
	if outer, ok := scope.From(ctx).Orchestration.(*stepScope); ok {
		return fn(outer.child(name).stepContext(ctx))
	}
	b := branchOf(ctx)
	if b == nil {
		return fn(ctx)
	}
	if err := b.checkUse(name); err != nil {
		return result, err
	}
	declared := b.execution.engine.declared
	s := b.nextStep(name, "")
	if s.began.IsZero() && cancelled(ctx) {
		b.open(s)
		b.finish(s, record{Error: storeError(context.Canceled, declared)})
	}
	if s.done == nil {
		s.key = stepKey(b.execution.history.seed, s.path)
		inner := &stepScope{key: s.key, inDoubtSince: s.inDoubtSince, execution: b.execution, logger: b.execution.logger, counts: map[string]int{}}
		b.open(s)
		var watched watchedContext
		b.try(ctx, func(ctx context.Context) {
			watched.Context = ctx
			result, err = fn(inner.stepContext(&watched))
		})
		// fn may have turned the end of its context into a result, such as "not paid".
		if err != nil || watched.observed.Load() {
			b.exitIfHalted()
		}
		outcome, encodeErr := outcomeOf(result, err, declared)
		if encodeErr != nil {
			b.abort(fmt.Errorf("step %s: %s: %w", s.path, name, encodeErr))
		}
		b.finish(s, outcome)
	}
	outcome := b.advancePast(s)
	if outcome.Error != nil {
		return *new(T), b.errorOf(s, declared)
	}
	result, err = decodeValue[T](outcome.Value)
	b.abortIfUndecodable(s, err)
	return result, nil
}

// A watchedContext records whether anyone called Done or Err, and so could have
// seen it end.
type watchedContext struct {
	context.Context
	observed atomic.Bool
}

func (c *watchedContext) Done() <-chan struct{} {
	c.observed.Store(true)
	return c.Context.Done()
}

func (c *watchedContext) Err() error {
	c.observed.Store(true)
	return c.Context.Err()
}

// A stepScope gives keys and ids to the code that runs inside a [Step].
type stepScope struct {
	key          string
	inDoubtSince time.Time
	execution    *execution
	logger       *slog.Logger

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

// Call implements [scope.Orchestration].
func (e *stepScope) Call(ctx context.Context, c *scope.Call) error {
	if c.Err != nil {
		if callErr, ok := errors.AsType[*do.Error](c.Err); ok {
			callErr.InDoubt = !e.inDoubtSince.IsZero() // an earlier build may have sent it
		}
		return c.Err
	}
	target := methodTarget(c.Service, c.Object, c.Method)
	key, since := cmp.Or(c.Key, innerKey(e.key, target, e.count(target))), e.inDoubtSince
	for tries := 0; ; tries++ {
		began := time.Now()
		sent := e.execution.tryCall(ctx, c, key, since, c.Results)
		if since.IsZero() && sent.MayHaveRun {
			since = began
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
func (e *stepScope) Request(route string) (string, time.Time, error) {
	return innerKey(e.key, route, e.count(route)), e.inDoubtSince, nil
}
