package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// catchUpWait bounds a branch's wait for the others to replay their history. They
// need no time for that, unless they wait for a lock that this branch holds.
const catchUpWait = 10 * time.Second

var (
	errEnded  = errors.New("flow: the run of this context has ended")
	errFailed = errors.New("the orchestrator returned an error, which is in the output")
)

// A run is one execution of an orchestrator.
type run struct {
	id      string
	engine  *Engine
	logger  *slog.Logger
	journal journal
	history *history // as it was when the execution began

	// The first cause given to halt settles what becomes of the run. errClosed and
	// errLost leave it to another execution, and any other stops it.
	ctx  context.Context
	halt context.CancelCauseFunc

	// No step is tried until all of the history has been matched, so that code
	// which diverges in one branch has no effect in another.
	unmatched atomic.Int64
	catchUp   context.Context
	caughtUp  context.CancelFunc
}

// drive is the DBOS workflow. DBOS records any return as the run's outcome, except
// during its shutdown or with ErrConflictingWorkflowID.
func (p *program) drive(workflow dbos.Context, input string) (string, error) {
	output, err := "", errClosed
	if p.engine.enter() {
		output, err = p.execute(workflow, input)
		p.engine.busy.Done()
	}
	switch {
	case err == nil, errors.Is(err, errFailed):
		return output, err
	case errors.Is(err, errClosed):
		<-workflow.Done()
		return "", workflow.Err()
	}
	return "", dbos.ErrConflictingWorkflowID
}

func (p *program) execute(workflow dbos.Context, input string) (string, error) {
	id, err := dbos.GetWorkflowID(workflow)
	if err != nil {
		return "", err
	}
	r := &run{id: id, engine: p.engine, journal: journal{workflow: workflow}}
	r.logger = p.engine.logger.With("orchestrator", p.name, "run", id)
	r.ctx, r.halt = context.WithCancelCause(p.engine.life)
	defer r.halt(errEnded)
	defer r.journal.close()

	output, err := r.replay(p, input)
	switch {
	case err == nil, errors.Is(err, errFailed), errors.Is(err, errClosed), errors.Is(err, errLost):
	default:
		r.stop(err)
	}
	return output, err
}

// replay runs the orchestrator from the top, and returns the record of its end.
func (r *run) replay(p *program, input string) (output string, err error) {
	if r.history, err = r.journal.begin(r.ctx, r.engine.process); err != nil {
		return "", cmp.Or(context.Cause(r.ctx), err)
	}
	// Having written, this is known to be the run's latest execution.
	defer r.engine.track(r)()
	in, err := decodeRecord(input)
	if err != nil {
		return "", err
	}
	r.catchUp, r.caughtUp = context.WithTimeout(r.ctx, catchUpWait)
	defer r.caughtUp()
	r.unmatched.Store(int64(len(r.history.steps)) + 1)
	r.matched()

	var end record
	root := &lane{run: r, now: r.history.began, changes: map[string]bool{}}
	done := root.start(r.ctx, func(ctx context.Context) {
		var err error
		if end, err = p.body(ctx, in.Value); err != nil {
			root.abort(err)
		}
	})
	select {
	case <-done:
	case <-r.ctx.Done():
		awaitEnd(done)
	}
	// Whatever the orchestrator made of an ended context is no outcome.
	if err := context.Cause(r.ctx); err != nil {
		return "", err
	}
	end.Kind, end.At = kindDone, time.Now()
	if output, err = end.encode(); err == nil && end.Error != nil {
		err = errFailed
	}
	return output, err
}

func (r *run) matched() {
	if r.unmatched.Add(-1) == 0 {
		r.caughtUp()
	}
}

// stop sets the run aside until it is resumed.
func (r *run) stop(reason error) {
	// DBOS lets anyone cancel a run. The write proves that it is still ours.
	_, err := r.journal.write(record{Kind: kindStopped, Error: &failure{Text: reason.Error()}})
	if errors.Is(err, errLost) {
		return
	}
	r.logger.Error("dogen: run stopped", "reason", reason.Error())
	if err := park(r.engine.root, r.id, reason.Error()); err != nil {
		r.logger.Error("dogen: the stop was not stored, so the run continues at the next launch", "error", err.Error())
	}
}

// guard calls fn, and halts the run if fn does not return. The orchestrator cannot
// be left to recover: the history has no record of a panic, so a replay would not
// repeat it. returned is false after one.
func (r *run) guard(fn func()) (returned bool) {
	defer func() {
		if value := recover(); value != nil {
			r.logger.Error("dogen: panic", "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
			r.halt(fmt.Errorf("panic: %v", value))
		} else if !returned {
			r.halt(errors.New("the orchestrator called runtime.Goexit"))
		}
	}()
	fn()
	return true
}
