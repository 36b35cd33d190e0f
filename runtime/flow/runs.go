package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Errors about a run, as opposed to the orchestrator's own.
var (
	// ErrNotFound means that no run has the id.
	ErrNotFound = errors.New("not found")

	// ErrIDReused means that the id belongs to a run with other input, or of
	// another orchestrator.
	ErrIDReused = errors.New("id reused")

	// ErrStopped means that the run's status is [Stopped].
	ErrStopped = errors.New("stopped")
)

func runError(id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("flow: run %.255q: %w", id, err)
}

// Status says how far a run has come.
type Status string

// The statuses.
const (
	// Running includes sleeping, and waiting for a process that is down.
	Running Status = "running"
	// Stopped waits for [Engine.Resume]. The code diverged from the history, it
	// panicked, or [Engine.Stop] was called.
	Stopped Status = "stopped"
	// Succeeded and Failed are final: the orchestrator returned a result, or an error.
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
)

func (s Status) valid() bool { return s == Running || s == Stopped || s == Succeeded || s == Failed }

// A Run describes one run of an orchestrator.
type Run struct {
	ID           string
	Orchestrator string
	Status       Status
	Reason       string // why it is [Stopped], or why no process is driving it
	Process      string // the last to drive it
	Input        string // as JSON
	Error        string // the text of the orchestrator's error, if it [Failed]
	Started      time.Time
	Due          time.Time // when it is to begin, while that is in the future
	Ended        time.Time // zero unless it [Succeeded] or [Failed]
}

// A Filter selects runs. A zero field selects all.
type Filter struct {
	ID           string
	Orchestrator string
	Status       Status
	Process      string
	// Offset runs are skipped, and at most Limit are returned.
	Offset, Limit int
}

// Runs lists runs, the oldest first.
func (e *Engine) Runs(ctx context.Context, f Filter) ([]Run, error) {
	if f.Status != "" && !f.Status.valid() || f.Offset < 0 || f.Limit < 0 {
		return nil, fmt.Errorf("flow: listing runs: an unknown status or a negative number in %+v", f)
	}
	rows, err := e.list(ctx, f, loadFields{input: true, output: true})
	if err != nil {
		return nil, fmt.Errorf("flow: listing runs: %w", err)
	}
	runs := make([]Run, len(rows))
	for i, row := range rows {
		runs[i] = row.describe()
	}
	return runs, nil
}

// describe adds the input and the error to the run. It leaves out a record that it
// cannot read, so that one damaged run does not hide the others.
func (row storedRun) describe() Run {
	if first, err := decodeRecord(row.input); err == nil {
		var value struct{ Result json.RawMessage }
		_ = json.Unmarshal(first.Value, &value)
		row.Input = string(value.Result)
	}
	if row.Status == Failed {
		if end, err := decodeRecord(row.output); err == nil && end.Error != nil {
			row.Error = end.Error.Text
		}
	}
	return row.Run
}

func (e *Engine) list(ctx context.Context, f Filter, load loadFields) ([]storedRun, error) {
	bounded, cancel := withCancelFrom(ctx, e.ctx)
	defer cancel()
	rows, err := e.backend.list(bounded, f, load)
	// What the database says of an interrupted query hides the cause.
	return rows, cmp.Or(context.Cause(e.ctx), ctx.Err(), err)
}

func (e *Engine) find(ctx context.Context, id string, load loadFields) (row storedRun, err error) {
	if err := checkName("run's id", id); err != nil {
		return row, err
	}
	rows, err := e.list(ctx, Filter{ID: id}, load)
	if err != nil || len(rows) == 0 {
		return row, cmp.Or(err, ErrNotFound)
	}
	return rows[0], nil
}

// manage calls fn with a run's status, and a context that also ends when the engine closes.
func (e *Engine) manage(ctx context.Context, id string, fn func(context.Context, Status) error) error {
	row, err := e.find(ctx, id, loadFields{})
	if err != nil {
		return runError(id, err)
	}
	ctx, cancel := withCancelFrom(ctx, e.ctx)
	defer cancel()
	return runError(id, fn(ctx, row.Status))
}

// An Entry is one step in a run's history.
type Entry struct {
	// Step is its place: "4" is the fourth step, and if that is an [All], "4.2.1"
	// is the first step of its second branch.
	Step string
	// Name is a method such as "cart.Cart.Add", or a function such as "flow.Sleep".
	// "flow.Step", "flow.Wait" and "flow.Call" are followed by their names.
	Name string
	// Key is the idempotency key of a call or a [Step].
	Key string
	// Ended is zero while the step is open.
	Began, Ended time.Time
	// Result is as on the wire, such as {"result":1}.
	Result json.RawMessage
	// Error is the text of the step's error. While the step is open, it says why
	// the last try failed.
	Error string
}

// History returns a run's steps, in the order in which they began. After [ContinueAsNew]
// they are those of the latest round. Then come entries with no Step, for each signal
// that has not been read and for a request to cancel.
func (e *Engine) History(ctx context.Context, id string) (entries []Entry, err error) {
	err = e.manage(ctx, id, func(ctx context.Context, _ Status) error {
		texts, err := e.backend.records(ctx, id)
		if err != nil {
			return err
		}
		h := newHistory()
		for _, text := range texts {
			r, err := decodeRecord(text)
			if err == nil {
				err = h.add(r)
			}
			if err != nil {
				return err
			}
		}
		for _, s := range h.order {
			entries = append(entries, s.entry())
		}
		messages, err := e.backend.messages(ctx, id, true)
		entries = append(entries, h.unreadEntries(messages)...)
		return err
	})
	return entries, err
}

// Stop sets a running run aside, and leaves any other as it is. Its steps stay
// open, and it begins no more: a call that is in flight may still take effect.
func (e *Engine) Stop(ctx context.Context, id string) error {
	return e.manage(ctx, id, func(ctx context.Context, status Status) error {
		if status != Running {
			return nil
		}
		r := e.executionOf(id)
		err := e.backend.stop(ctx, id, "by Engine.Stop")
		if r != nil && err == nil {
			r.halt(errNotOwner)
		}
		return err
	})
}

// Resume continues a stopped run, and leaves any other as it is. One of the
// launched processes picks it up within about a second.
func (e *Engine) Resume(ctx context.Context, id string) error {
	return e.manage(ctx, id, func(ctx context.Context, status Status) error {
		if status != Stopped {
			return nil
		}
		return e.backend.resume(ctx, id)
	})
}

// Delete removes a run that is not running, with its history. A later run with
// the same id is a new one, with keys of its own.
func (e *Engine) Delete(ctx context.Context, id string) error {
	return e.manage(ctx, id, func(ctx context.Context, status Status) error {
		if status == Running {
			return errors.New("it is running; stop it before you delete it")
		}
		return e.backend.delete(ctx, id)
	})
}
