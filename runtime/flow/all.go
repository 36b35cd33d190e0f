package flow

import (
	"context"
	"errors"
	"fmt"
)

// All runs the branches at once, and waits for every one of them. It returns their
// results and their joined errors, both in the order of the branches. A branch is
// deterministic code like the orchestrator, must use the context that it is given,
// and may call All in turn.
func All[T any](ctx context.Context, branches ...func(context.Context) (T, error)) ([]T, error) {
	return AllLimit(ctx, max(len(branches), 1), branches...)
}

// AllLimit is [All] that runs at most limit branches at a time, and starts them in order.
// It panics if limit is less than 1.
func AllLimit[T any](ctx context.Context, limit int, branches ...func(context.Context) (T, error)) ([]T, error) {
	if limit < 1 {
		panic(fmt.Sprintf("flow.AllLimit: the limit is %d, and must be at least 1", limit))
	}
	results, errs := make([]T, len(branches)), make([]error, len(branches))
	f := fork{name: "flow.All", branches: len(branches), limit: limit}
	if _, err := f.run(ctx, func(ctx context.Context, i int) { results[i], errs[i] = branches[i](ctx) }); err != nil {
		return nil, err
	}
	return results, errors.Join(errs...)
}

// First runs the branches at once, and returns the index, the result and the error of the
// first that returns. The winner is recorded, so it is the same on every execution.
//
// The others are cancelled as by [Engine.Cancel], and First waits for them. So a loser's
// call may still succeed, and the loser should then undo it. If a loser's last step was a
// [Wait] that got a signal, that signal is unread again. First panics without a branch.
func First[T any](ctx context.Context, branches ...func(context.Context) (T, error)) (winner int, result T, err error) {
	if len(branches) == 0 {
		panic("flow.First: there is no branch")
	}
	results, errs := make([]T, len(branches)), make([]error, len(branches))
	f := fork{name: "flow.First", branches: len(branches), limit: len(branches), race: true}
	if winner, err = f.run(ctx, func(ctx context.Context, i int) { results[i], errs[i] = branches[i](ctx) }); err != nil {
		return 0, result, err
	}
	return winner, results[winner], errs[winner]
}
