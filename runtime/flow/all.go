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
	runBranch := func(ctx context.Context, i int) { results[i], errs[i] = branches[i](ctx) }
	b := branchOf(ctx)
	if b == nil {
		var wg sync.WaitGroup
		for i := range branches {
			s := *scope.From(ctx)
			if inner, ok := s.Orchestration.(*stepScope); ok {
				s.Orchestration = inner.child("flow.All") // or its calls' keys would depend on which branch is quicker
			}
			wg.Go(func() { runBranch(scope.With(ctx, s), i) })
		}
		wg.Wait()
	} else if err := b.fork(ctx, len(branches), runBranch); err != nil {
		return nil, err
	}
	return results, errors.Join(errs...)
}

// fork runs n branches on goroutines of their own. Their results are not recorded: a
// replay runs the branches again.
func (b *branch) fork(ctx context.Context, n int, fn func(context.Context, int)) error {
	if err := b.checkUse("flow.All"); err != nil {
		return err
	}
	s := b.nextStep("flow.All", strconv.Itoa(n))
	if s.began.IsZero() {
		b.open(s)
	}
	children, dones := make([]*branch, n), make([]<-chan struct{}, n)
	for i := range n {
		children[i] = &branch{
			execution: b.execution, prefix: s.path + "." + strconv.Itoa(i+1) + ".", finished: s.done != nil,
			now: b.now, changes: maps.Clone(b.changes),
		}
		dones[i] = children[i].start(ctx, func(ctx context.Context) { fn(ctx, i) })
	}
	for i, done := range dones {
		<-done
		b.advance(children[i].now)
		for name, changed := range children[i].changes {
			// If any branch took the old steps, so does the rest of the run.
			if earlier, known := b.changes[name]; !known || earlier {
				b.changes[name] = changed
			}
		}
	}
	b.exitIfHalted()
	if s.done == nil {
		b.finish(s, record{})
	}
	b.advancePast(s)
	return nil
}
