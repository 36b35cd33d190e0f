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
// Inside fn, [do.Key] and [do.DeriveKey] are the same every time. A call that fn
// makes through a stub or a [do.RoundTripper] is no step of its own, and its
// failure is fn's to handle. The nth call of each method gets the same key every
// time. A Step inside fn is not recorded either, and has a key of its own.
func Step[T any](ctx context.Context, name string, fn func(context.Context) (T, error)) (result T, err error) {
	name = "flow.Step " + storable(name)
	if outer, ok := scope.From(ctx).Orchestration.(*effect); ok {
		return fn(outer.part(name).stepContext(ctx))
	}
	l := laneOf(ctx)
	if l == nil {
		return fn(ctx)
	}
	if err := l.enter(name); err != nil {
		return result, err
	}
	declared := l.run.engine.declared
	s := l.take(name, "")
	if s.done == nil {
		s.key = stepKey(l.run.history.seed, s.place)
		inside := &effect{key: s.key, inDoubtSince: s.inDoubtSince, logger: l.run.logger, counts: map[string]int{}}
		l.open(s)
		var watched watchedContext
		l.try(ctx, func(ctx context.Context) {
			watched.Context = ctx
			result, err = fn(inside.stepContext(&watched))
		})
		// fn may have turned the end of its context into a result, such as "not paid".
		if err != nil || watched.heeded.Load() {
			l.exitIfHalted()
		}
		outcome, unfit := outcomeOf(result, err, declared)
		if unfit != nil {
			l.abort(fmt.Errorf("step %s: %s: %w", s.place, name, unfit))
		}
		l.finish(s, outcome)
	}
	outcome := l.pass(s)
	if outcome.Error != nil {
		return *new(T), l.errorOf(s, declared)
	}
	result, err = decodeValue[T](outcome.Value)
	l.misfit(s, err)
	return result, nil
}

// A watchedContext notes whether anyone could have noticed its end.
type watchedContext struct {
	context.Context
	heeded atomic.Bool
}

func (c *watchedContext) Done() <-chan struct{} {
	c.heeded.Store(true)
	return c.Context.Done()
}

func (c *watchedContext) Err() error {
	c.heeded.Store(true)
	return c.Context.Err()
}

// An effect is the inside of a [Step].
type effect struct {
	key          string
	inDoubtSince time.Time
	logger       *slog.Logger

	mu     sync.Mutex
	counts map[string]int
}

// stepContext returns the context of the function whose inside e is.
func (e *effect) stepContext(ctx context.Context) context.Context {
	return scope.With(ctx, scope.Scope{Key: e.key, Record: wire.Hash(e.key), Shared: scope.From(ctx).Shared, Orchestration: e})
}

// part returns the inside of a nested step or of a branch, which counts by itself.
func (e *effect) part(name string) *effect {
	return &effect{key: innerKey(e.key, name, e.count(name)), inDoubtSince: e.inDoubtSince, logger: e.logger, counts: map[string]int{}}
}

// count numbers the uses of each target apart, so that a call that only one
// execution makes does not shift the keys of other methods.
func (e *effect) count(target string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.counts[target]++
	return e.counts[target]
}

// Call implements [scope.Orchestration].
func (e *effect) Call(ctx context.Context, c *scope.Call) error {
	if c.Err != nil {
		if failure, ok := errors.AsType[*do.Error](c.Err); ok {
			failure.InDoubt = !e.inDoubtSince.IsZero() // an earlier build may have sent it
		}
		return c.Err
	}
	target := methodTarget(c.Service, c.Object, c.Method)
	return c.Send(ctx, cmp.Or(c.Key, innerKey(e.key, target, e.count(target))), e.inDoubtSince, c.Results).Err
}

// Request implements [scope.Orchestration].
func (e *effect) Request(route string) (string, time.Time, error) {
	return innerKey(e.key, route, e.count(route)), e.inDoubtSince, nil
}
