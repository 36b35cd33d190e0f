package flow

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"strconv"
	"sync"

	"github.com/dogen/dogen/runtime/internal/scope"
)

// A fork runs branches on goroutines of their own. Their results are not recorded: a
// replay runs the branches again.
type fork struct {
	name            string
	branches, limit int
	race            bool // the first branch to return wins, and the others are cancelled
}

// run calls fn for each branch, and returns the winner of a race.
func (f fork) run(ctx context.Context, fn func(context.Context, int)) (winner int, err error) {
	b := branchOf(ctx)
	if b == nil {
		return f.runPlainly(ctx, fn), nil
	}
	if err := b.checkUse(f.name); err != nil {
		return 0, err
	}
	return f.runAsStep(ctx, b, fn), nil
}

// schedule starts the branches in order as the limit allows, and waits for them. It calls
// start and ended on the caller's goroutine, and what start returns on a new one.
func (f fork) schedule(start func(i int) func(), ended func(i int)) {
	var running sync.WaitGroup
	defer running.Wait() // start and ended may end this goroutine
	ends := make(chan int, f.branches)
	for started, left := 0, f.branches; left > 0; left-- {
		for ; started < f.branches && started-(f.branches-left) < f.limit; started++ {
			i, body := started, start(started)
			running.Go(func() {
				defer func() { ends <- i }()
				body()
			})
		}
		ended(<-ends)
	}
}

// runPlainly is run outside a run, or inside a [Step].
func (f fork) runPlainly(ctx context.Context, fn func(context.Context, int)) (winner int) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	inner, inStep := scope.From(ctx).Orchestration.(*stepScope)
	returned := make([]bool, f.branches)
	winner = -1
	f.schedule(func(i int) func() {
		if !inStep {
			return func() { fn(ctx, i) }
		}
		s := *scope.From(ctx)
		s.Orchestration = inner.child(f.name) // or its calls' keys would depend on which branch is quicker
		return func() { returned[i] = inner.execution.haltOnPanic(func() { fn(scope.With(ctx, s), i) }) }
	}, func(i int) {
		if inStep && !returned[i] {
			cancel(nil)
			runtime.Goexit() // the run is halted, and the step must not go on without this branch's result
		}
		if f.race && winner < 0 {
			winner = i
			cancel(errCancelled)
		}
	})
	return winner
}

func (f fork) runAsStep(ctx context.Context, b *branch, fn func(context.Context, int)) (winner int) {
	// Before the step begins, every execution sees the same.
	bornCancelled := errors.Is(ctx.Err(), context.Canceled)
	s := b.nextStep(f.name, strconv.Itoa(f.branches))
	if s.began.IsZero() {
		b.open(s)
	}
	request, cancelLosers := context.WithCancel(ctx)
	defer cancelLosers()
	if s.winner != 0 {
		cancelLosers()
	}
	b.reachPresent()
	children, order := make([]*branch, f.branches), newRace()
	for i := range children {
		children[i] = &branch{
			execution: b.execution, prefix: s.path + "." + strconv.Itoa(i+1) + ".", finished: s.done != nil,
			now: b.now, changes: maps.Clone(b.changes), request: request,
		}
		if f.race && s.winner == 0 {
			order.enter(children[i])
		}
	}
	f.schedule(func(i int) func() {
		child := children[i]
		// The clock of a branch that had to wait starts when the branch did.
		if _, known := s.starts[i+1]; !known && i >= f.limit && !child.inHistory() {
			b.exitIfHalted()
			b.writeStep(s, record{Kind: kindOpened, Branch: i + 1})
		}
		child.advance(s.starts[i+1])
		return func() {
			child.run(ctx, func(ctx context.Context) {
				if bornCancelled {
					child.cancel(errCancelled)
				}
				fn(ctx, i)
			})
		}
	}, func(i int) {
		b.exitIfHalted()
		if f.race && s.winner == 0 {
			b.writeStep(s, record{Kind: kindOpened, Winner: i + 1})
			cancelLosers()
			order.finish()
		}
	})

	var unread []string
	for i, child := range children {
		b.join(child)
		if f.race && i+1 != s.winner {
			unread = append(unread, child.lastRead...)
		} else {
			b.lastRead = append(b.lastRead, child.lastRead...)
		}
	}
	if s.done == nil {
		b.finish(s, record{Unread: unread})
		b.execution.inbox.putBack(unread)
	}
	b.advancePast(s)
	return s.winner - 1
}

// join takes over what a branch that has ended knows.
func (b *branch) join(child *branch) {
	b.advance(child.now)
	for name, changed := range child.changes {
		// If any branch took the old steps, so does the rest of the run.
		if earlier, known := b.changes[name]; !known || earlier {
			b.changes[name] = changed
		}
	}
}
