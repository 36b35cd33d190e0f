package flow

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"

	"github.com/dogen/dogen/runtime/internal/scope"
)

// All runs the branches at once, and waits for every one of them. It returns their
// results and their joined errors, both in the order of the branches. A branch is
// deterministic code like the orchestrator, must use the context that it is given,
// and may call All in turn.
func All[T any](ctx context.Context, branches ...func(context.Context) (T, error)) ([]T, error) {
	results, errs := make([]T, len(branches)), make([]error, len(branches))
	branch := func(ctx context.Context, i int) { results[i], errs[i] = branches[i](ctx) }
	l := laneOf(ctx)
	if l == nil {
		var wg sync.WaitGroup
		for i := range branches {
			s := *scope.From(ctx)
			if inside, ok := s.Orchestration.(*effect); ok {
				s.Orchestration = inside.part("flow.All") // or its calls' keys would depend on which branch is quicker
			}
			wg.Go(func() { branch(scope.With(ctx, s), i) })
		}
		wg.Wait()
	} else if err := l.fork(ctx, len(branches), branch); err != nil {
		return nil, err
	}
	return results, errors.Join(errs...)
}

// fork runs n branches in lanes of their own. Their results are not recorded: a
// replay runs the branches again.
func (l *lane) fork(ctx context.Context, n int, branch func(context.Context, int)) error {
	if err := l.enter("flow.All"); err != nil {
		return err
	}
	s := l.take("flow.All", strconv.Itoa(n))
	if s.began.IsZero() {
		l.open(s)
	}
	lanes, dones := make([]*lane, n), make([]<-chan struct{}, n)
	for i := range n {
		lanes[i] = &lane{
			run: l.run, prefix: s.place + "." + strconv.Itoa(i+1) + ".", finished: s.done != nil,
			now: l.now, changes: maps.Clone(l.changes),
		}
		dones[i] = lanes[i].start(ctx, func(ctx context.Context) { branch(ctx, i) })
	}
	for i, done := range dones {
		<-done
		l.advance(lanes[i].now)
		for name, changed := range lanes[i].changes {
			// If any branch took the old steps, so does the rest of the run.
			if earlier, known := l.changes[name]; !known || earlier {
				l.changes[name] = changed
			}
		}
	}
	l.exitIfHalted()
	if s.done == nil {
		l.finish(s, record{})
	}
	l.pass(s)
	return nil
}
