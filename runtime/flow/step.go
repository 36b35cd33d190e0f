package flow

import (
	"context"
	"fmt"
	"sync/atomic"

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
// time, and one that failed with [do.ErrNotRun] fails so again. A Step inside fn is not recorded either, and has a key of its own.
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
		inner := &stepScope{
			key: s.key, inDoubtSince: s.inDoubtSince, execution: b.execution, logger: b.execution.logger,
			failures: &failures{path: s.path, earlier: s.notRun}, counts: map[string]int{},
		}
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
