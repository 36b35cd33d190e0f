package flow

// A cancellation can come at any moment, and a replay has to see it at the same point in
// the code. So each branch has a context of its own, which is cancelled only while the
// branch is inside a step that has no outcome yet. The outcome then says so, and a replay
// cancels the context when it passes that step:
//
//	done    step 1                   ctx.Err() is nil, although Cancel has just been called
//	opened  step 2                   the branch applies the request, and sends nothing
//	done    step 2, cancelled: true  from here on ctx.Err() is context.Canceled
//
// The request of the first branch is Engine.Cancel. That of any other is the end of the
// context that was given to All or First.

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// errCancelled is the cause of a branch's context that was cancelled on request.
var errCancelled = fmt.Errorf("flow: the run or the branch was cancelled: %w", context.Canceled)

// Cancel asks a run to end, and returns once the request is stored. Each branch of the
// run finds its context cancelled after the step that it is in, or else after its next.
//
// A [Sleep] or a [Wait] ends at once, and a call that has not been sent fails unsent. A
// call that may have been sent first gets its true outcome, which may be success. Steps
// under [context.WithoutCancel] still run, so the orchestrator can undo its work. The run
// ends with whatever the orchestrator then returns.
//
// Cancel is safe to repeat. A stopped run sees it when it is resumed. It fails with
// [ErrFinished] if the run ended before the first request.
func (e *Engine) Cancel(ctx context.Context, id string) error {
	if err := checkOutsideBranch(ctx, "Engine.Cancel"); err != nil {
		return err
	}
	return runError(id, e.cancelRun(ctx, id))
}

func (e *Engine) cancelRun(ctx context.Context, id string) error {
	if err := e.send(ctx, id, message{id: "cancel", record: record{Kind: kindCancel, At: time.Now()}}); err != nil {
		return err
	}
	return e.backend.endDelay(ctx, id)
}

// applyCancel cancels the branch's context if that has been requested. Call it only while the
// branch is inside a step.
func (b *branch) applyCancel() {
	// The halt of an execution ends contexts too.
	if errors.Is(b.request.Err(), context.Canceled) && b.execution.ctx.Err() == nil {
		b.cancel(errCancelled)
	}
}

// cancelled reports whether ctx ended on request, and not by a deadline or a halt.
func cancelled(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errCancelled) }

// detach returns a context with the values and the deadline of ctx, which ends with the
// execution, and not when ctx is cancelled.
func (r *execution) detach(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	limited, release := withTimeLimit(context.WithoutCancel(ctx), deadline)
	detached, cancel := withCancelFrom(limited, r.ctx)
	return detached, func() {
		cancel()
		release()
	}
}

// shield returns a context that ends with ctx, unless ctx is [cancelled].
func (r *execution) shield(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() != nil && !cancelled(ctx) {
		return ctx, func() {}
	}
	shielded, cancel := r.detach(ctx)
	stop := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) && !cancelled(ctx) {
			cancel()
		}
	})
	return shielded, func() {
		stop()
		cancel()
	}
}

// givenUp reports whether ctx has ended in a way that leaves a call in doubt as it is.
func givenUp(ctx context.Context) bool {
	if !cancelled(ctx) {
		return ctx.Err() != nil
	}
	deadline, limited := ctx.Deadline()
	return limited && !time.Now().Before(deadline)
}
