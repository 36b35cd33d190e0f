package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// catchUpWait limits how long a branch waits for the others to replay their
// history. That takes no time, unless they are waiting for a lock that this branch
// holds.
const catchUpWait = 10 * time.Second

var (
	errEnded  = errors.New("flow: the run of this context has ended")
	errFailed = errors.New("the orchestrator returned an error, which is in the output")
)

// An execution is one pass over a run's orchestrator, from the top, in this
// process. A run has a new execution after each restart, resume or takeover.
type execution struct {
	id      string
	engine  *Engine
	logger  *slog.Logger
	journal journal
	history *history // as it was when the execution, or its round, began
	inbox   *inbox

	ownership ownership

	// The first cause given to halt decides what happens to the run. With errClosed
	// or errNotOwner another execution will continue it. Any other cause stops it.
	ctx  context.Context
	halt context.CancelCauseFunc

	// No step is tried until all of the history has been matched, so that code
	// which diverges in one branch has no effect in another.
	unmatched atomic.Int64
	catchUp   context.Context
	caughtUp  context.CancelFunc
}

// drive executes a run, and returns the record of its end. The run has finished
// only if the error is nil or errFailed. The backend calls it.
func (p *program) drive(w workflow, input string) (string, error) {
	if !p.engine.enter() {
		return "", errClosed
	}
	defer p.engine.busy.Done()
	id, err := w.runID()
	if err != nil {
		return "", err
	}
	r := &execution{id: id, engine: p.engine, journal: journal{workflow: w}}
	r.logger = p.engine.logger.With("orchestrator", p.name, "run", id)
	r.ctx, r.halt = context.WithCancelCause(p.engine.ctx)
	r.inbox = newInbox(r)
	defer r.halt(errEnded)
	defer r.journal.close()

	output, err := r.replay(p, input)
	switch {
	case err == nil, errors.Is(err, errFailed), errors.Is(err, errClosed), errors.Is(err, errNotOwner):
	default:
		r.stop(err)
	}
	return output, err
}

// replay runs the orchestrator from the top, and returns the record of its end.
func (r *execution) replay(p *program, input string) (output string, err error) {
	if err := r.persist("beginning", func() (err error) {
		r.ownership, err = r.engine.backend.ownership(r.ctx, r.id)
		return err
	}); err != nil {
		return "", err
	}
	if r.history, err = r.journal.begin(r.ctx, r.engine.process); err != nil {
		return "", cmp.Or(context.Cause(r.ctx), err)
	}
	// Having written, this is known to be the run's latest execution.
	defer r.engine.track(r)()
	in, err := decodeRecord(input)
	if err != nil {
		return "", err
	}
	if err := r.inbox.open(r.history); err != nil {
		return "", err
	}
	end, err := r.round(p, in.Value)
	for err == nil && end.Kind == kindContinued {
		if err = r.startOver(end); err == nil {
			end, err = r.round(p, in.Value)
		}
	}
	if err != nil {
		return "", err
	}
	end.Kind, end.At = kindDone, time.Now()
	if err := r.reportEnd(in, end); err != nil {
		return "", err
	}
	if output, err = end.encode(); err == nil && end.Error != nil {
		err = errFailed
	}
	return output, err
}

// round calls the orchestrator once, and returns the record of what it returned.
func (r *execution) round(p *program, input json.RawMessage) (record, error) {
	if r.history.input != nil {
		input = r.history.input
	}
	r.catchUp, r.caughtUp = context.WithTimeout(r.ctx, catchUpWait)
	defer r.caughtUp()
	r.unmatched.Store(int64(len(r.history.steps)) + 1)
	r.matched()

	var end record
	root := &branch{execution: r, now: r.history.began, changes: map[string]bool{}, request: r.inbox.cancelled}
	done := inBackground(func() {
		root.run(r.ctx, func(ctx context.Context) {
			var err error
			if end, err = p.body(ctx, input); err != nil {
				root.abort(err)
			}
		})
	})
	select {
	case <-done:
	case <-r.ctx.Done():
		waitBriefly(done)
	}
	// The orchestrator may have returned only because its context ended, so its
	// result must not be stored.
	if err := context.Cause(r.ctx); err != nil {
		return record{}, err
	}
	return end, nil
}

func (r *execution) matched() {
	if r.unmatched.Add(-1) == 0 {
		r.caughtUp()
	}
}

// stop marks the run as [Stopped], until it is resumed.
func (r *execution) stop(reason error) {
	// The backend lets anyone stop a run. The write proves that it is still ours.
	_, err := r.journal.write(record{Kind: kindStopped, Error: &storedError{Text: reason.Error()}})
	if errors.Is(err, errNotOwner) {
		return
	}
	r.logger.Error("dogen: run stopped", "reason", reason.Error())
	if err := r.engine.backend.stopUntilClosed(r.id, reason.Error()); err != nil {
		r.logger.Error("dogen: the stop was not stored, so the run continues at the next launch", "error", err.Error())
	}
}

// haltOnPanic calls fn, and halts the run if fn does not return. The orchestrator cannot
// be left to recover: the history has no record of a panic, so a replay would not
// repeat it. returned is false after one.
func (r *execution) haltOnPanic(fn func()) (returned bool) {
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
