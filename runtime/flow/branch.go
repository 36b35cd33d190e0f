package flow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// A branch is a sequence of steps on one goroutine: the orchestrator's own, or one
// that [All] starts. Each branch numbers its own steps, so a step's path (such as
// "4.2.1") does not depend on how the branches interleave.
type branch struct {
	execution *execution
	prefix    string // of its paths, such as "4.2."
	goroutine string
	finished  bool // the history has all of its steps
	replaying atomic.Bool

	stepCount int
	idCount   int // made since the last step
	now       time.Time
	changes   map[string]bool
	inStep    bool
	lastRead  []string // the signals that its last step read
	race      *race    // set while it is a branch of First that may have overdue events

	// The end of request asks the branch to cancel its own context, ctx. See cancel.go.
	request            context.Context
	ctx                context.Context
	cancel             context.CancelCauseFunc
	stopWatchingCancel func() bool
}

// branchOf returns the branch of ctx, which is nil outside a run and inside a [Step].
func branchOf(ctx context.Context) *branch {
	b, _ := scope.From(ctx).Orchestration.(*branch)
	return b
}

// branchFor is branchOf, with its use checked, for what cannot be done inside a [Step].
func branchFor(ctx context.Context, what string) (*branch, error) {
	switch r := scope.From(ctx).Orchestration.(type) {
	case *branch:
		return r, r.checkUse(what)
	case *stepScope:
		err := fmt.Errorf("%s was called inside a flow.Step; call it in the orchestrator itself", what)
		r.execution.halt(err)
		return nil, err
	}
	return nil, nil
}

// checkOutsideBranch stops a run that does something to another run outside a step. A
// history that has got past that point, as an older release allowed, goes on.
func checkOutsideBranch(ctx context.Context, what string) error {
	b := branchOf(ctx)
	if b == nil {
		return nil
	}
	if err := b.checkUse(what); err != nil || b.inHistory() {
		return err
	}
	b.abort(fmt.Errorf("%s was called in an orchestrator, and a replay would repeat it; call it in a flow.Step, or use Orchestrator.Call for a child", what))
	return nil
}

// run runs fn as the branch's code. The run's halt may end the goroutine.
func (b *branch) run(ctx context.Context, fn func(context.Context)) {
	s := *scope.From(ctx)
	s.Orchestration = b
	ctx, release := b.execution.detach(ctx)
	defer release()
	b.ctx, b.cancel = context.WithCancelCause(ctx)
	b.goroutine = goroutineID()
	b.replaying.Store(b.inHistory())
	b.execution.haltOnPanic(func() {
		fn(scope.With(b.ctx, s))
		if s := b.execution.history.steps[b.nextPath()]; s != nil {
			b.abort(fmt.Errorf("the code returned before step %s, where the history has %s", s.path, s.name))
		}
	})
}

// goroutineID tells goroutines apart. A flag would catch two of them only when
// they happen to overlap, and by then one has had its effect.
func goroutineID() string {
	var trace [40]byte
	id, _, _ := bytes.Cut(bytes.TrimPrefix(trace[:runtime.Stack(trace[:], false)], []byte("goroutine ")), []byte(" "))
	return string(id)
}

// checkUse must be called before any use of the branch. It ends the branch's
// goroutine if the run cannot go on. On any other goroutine, which is not ours to
// end, it halts the run and returns an error.
func (b *branch) checkUse(what string) error {
	if goroutineID() != b.goroutine {
		b.execution.halt(fmt.Errorf("%s was called on a goroutine that its context does not belong to; "+
			"for concurrency use flow.All, and in a branch the context that it is given", what))
		return context.Cause(b.execution.ctx)
	}
	b.exitIfHalted()
	if b.inStep {
		b.abort(fmt.Errorf("%s was called inside a flow.Step with the orchestrator's context; use the one that the step is given", what))
	}
	return nil
}

func (b *branch) exitIfHalted() {
	if b.execution.ctx.Err() != nil {
		runtime.Goexit()
	}
}

// abort halts the run and ends the goroutine. Unlike an error or a panic, that
// cannot be swallowed. Deferred code still runs, and exits at its first step.
func (b *branch) abort(cause error) {
	b.execution.halt(cause)
	runtime.Goexit()
}

func (b *branch) nextPath() string { return b.prefix + strconv.Itoa(b.stepCount+1) }

// inHistory reports whether an earlier execution got further than this.
func (b *branch) inHistory() bool {
	return b.finished || b.execution.history.steps[b.nextPath()] != nil
}

// nextStep returns the branch's next step. It aborts if the history has a
// different step there.
func (b *branch) nextStep(name, args string) *step {
	path := b.nextPath()
	s := b.execution.history.steps[path]
	switch {
	case s == nil && b.finished:
		b.abort(fmt.Errorf("step %s: the code calls %s, where the history has the end of the branch", path, name))
	case s == nil:
		s = &step{path: path, name: name, args: args}
	case s.name != name:
		b.abort(fmt.Errorf("step %s: the code calls %s, where the history has %s", path, name, s.name))
	case s.args != args:
		b.abort(fmt.Errorf("step %s: the code calls %s with other arguments than in the history", path, name))
	default:
		b.execution.matched()
	}
	b.stepCount, b.idCount, b.lastRead = b.stepCount+1, 0, nil
	b.replaying.Store(b.inHistory())
	if s.done == nil {
		b.applyCancel()
		b.stopWatchingCancel = context.AfterFunc(b.request, b.applyCancel)
	}
	return s
}

// open records that s is about to be tried.
func (b *branch) open(s *step) {
	<-b.execution.catchUp.Done()
	b.exitIfHalted()
	b.writeStep(s, record{Kind: kindOpened, Name: s.name, Args: s.args, Key: s.key, Wake: s.wake})
}

// finish records the outcome of s.
func (b *branch) finish(s *step, outcome record) {
	b.stopWatchingCancel()
	b.applyCancel() // which also makes up for one that has been set off, and not run yet
	outcome.Kind, outcome.Cancelled = kindDone, cancelled(b.ctx)
	b.writeStep(s, outcome)
}

func (b *branch) writeStep(s *step, r record) {
	r.Step = s.path
	s.add(b.write(r))
}

func (b *branch) write(r record) record {
	r, err := b.execution.journal.write(r)
	if err != nil {
		b.abort(err)
	}
	return r
}

// advancePast moves the branch past s, which is done, and returns its outcome.
func (b *branch) advancePast(s *step) *record {
	b.exitIfHalted()
	if s.done.Cancelled {
		b.cancel(errCancelled)
	}
	b.advance(s.done.At)
	return s.done
}

func (b *branch) advance(to time.Time) {
	if to.After(b.now) {
		b.now = to
	}
}

// try calls the body of a step, with a context that ends with the run even if the
// orchestrator has detached ctx.
func (b *branch) try(ctx context.Context, body func(context.Context)) {
	ctx, cancel := withCancelFrom(ctx, b.execution.ctx)
	defer cancel()
	b.reachPresent()
	b.inStep = true
	returned := b.execution.haltOnPanic(func() { body(ctx) })
	b.inStep = false
	if !returned {
		runtime.Goexit()
	}
}

// abortIfUndecodable stops the run over a recorded result that cannot be decoded.
func (b *branch) abortIfUndecodable(s *step, err error) {
	if err != nil {
		b.abort(fmt.Errorf("step %s: the result of %s does not fit the code: %w", s.path, s.name, err))
	}
}

// errorOf returns the recorded error of s. It stops the run if the code no longer
// declares every error that the recorded one matched, because the orchestrator
// might then decide differently than it did before.
func (b *branch) errorOf(s *step, declared []callerr.Declaration) error {
	for _, match := range s.done.Error.Matches {
		if !callerr.CanRestore(match, declared) {
			b.abortIfUndecodable(s, fmt.Errorf("its error %s is no longer declared, or has other fields", match.Name))
		}
	}
	return s.done.Error.restore(declared)
}

// Request implements [scope.Orchestration].
func (b *branch) Request(route string) (scope.StepKey, error) {
	err := errors.New("the request " + route + " was made in an orchestrator, and a replay would repeat it; make it in a flow.Step")
	b.execution.halt(err)
	return scope.StepKey{}, err
}
