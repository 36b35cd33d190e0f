package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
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

var storedAs = map[Status][]dbos.WorkflowStatusType{
	Running:   {dbos.WorkflowStatusPending, dbos.WorkflowStatusEnqueued},
	Stopped:   {dbos.WorkflowStatusCancelled},
	Succeeded: {dbos.WorkflowStatusSuccess},
	Failed:    {dbos.WorkflowStatusError},
}

// reasonAttribute holds why a run was last stopped.
const reasonAttribute = "dogen.stopped"

// A Run describes one run of an orchestrator.
type Run struct {
	ID           string
	Orchestrator string
	Status       Status
	Reason       string // why it is [Stopped]
	Process      string // the last to drive it
	Started      time.Time
}

func runOf(row dbos.WorkflowStatus) Run {
	r := Run{ID: row.ID, Orchestrator: row.Name, Status: Running, Process: row.ExecutorID, Started: row.CreatedAt}
	for status, stored := range storedAs {
		if slices.Contains(stored, row.Status) {
			r.Status = status
		}
	}
	if r.Status == Stopped {
		r.Reason, _ = row.Attributes[reasonAttribute].(string)
	}
	return r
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
	if f.Status != "" && storedAs[f.Status] == nil || f.Offset < 0 || f.Limit < 0 {
		return nil, fmt.Errorf("flow: listing runs: an unknown status or a negative number in %+v", f)
	}
	const unlimited = 1<<31 - 1 // SQLite takes no offset without a limit
	rows, err := e.list(ctx,
		dbos.WithFilterWorkflowIDs(ifSet(f.ID)...), dbos.WithFilterName(ifSet(f.Orchestrator)...),
		dbos.WithFilterStatus(storedAs[f.Status]...), dbos.WithFilterExecutorIDs(ifSet(f.Process)...),
		dbos.WithFilterOffset(f.Offset), dbos.WithFilterLimit(cmp.Or(f.Limit, unlimited)))
	if err != nil {
		return nil, fmt.Errorf("flow: listing runs: %w", err)
	}
	runs := make([]Run, len(rows))
	for i, row := range rows {
		runs[i] = runOf(row)
	}
	return runs, nil
}

func ifSet(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

func (e *Engine) list(ctx context.Context, opts ...dbos.ListWorkflowsOption) ([]dbos.WorkflowStatus, error) {
	client, cancel := e.client(ctx)
	defer cancel()
	light := []dbos.ListWorkflowsOption{dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false)}
	rows, err := dbos.ListWorkflows(client, append(light, opts...)...)
	// What the database says of an interrupted query hides the cause.
	return rows, cmp.Or(context.Cause(e.life), ctx.Err(), err)
}

func (e *Engine) find(ctx context.Context, id string, opts ...dbos.ListWorkflowsOption) (row dbos.WorkflowStatus, err error) {
	if err := checkName("run's id", id); err != nil {
		return row, err
	}
	rows, err := e.list(ctx, append(opts, dbos.WithFilterWorkflowIDs(id))...)
	if err != nil || len(rows) == 0 {
		return row, cmp.Or(err, ErrNotFound)
	}
	return rows[0], nil
}

// manage calls fn with a run's status.
func (e *Engine) manage(ctx context.Context, id string, fn func(dbos.Client, Status) error) error {
	row, err := e.find(ctx, id)
	if err != nil {
		return runError(id, err)
	}
	client, cancel := e.client(ctx)
	defer cancel()
	return runError(id, fn(client, runOf(row).Status))
}

// An Entry is one step in a run's history.
type Entry struct {
	// Step is its place: "4" is the fourth step, and if that is an [All], "4.2.1"
	// is the first step of its second branch.
	Step string
	// Name is a method such as "cart.Cart.Add", or "flow.Sleep", "flow.All", or
	// "flow.Step" and its name.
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

// History returns a run's steps, in the order in which they began.
func (e *Engine) History(ctx context.Context, id string) (entries []Entry, err error) {
	err = e.manage(ctx, id, func(client dbos.Client, _ Status) error {
		rows, err := dbos.GetWorkflowSteps(client, id, dbos.WithStepsLoadOutput(true))
		if err != nil {
			return err
		}
		h := newHistory()
		for _, row := range rows {
			r, err := decodeRecord(row.Output)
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
		return nil
	})
	return entries, err
}

// Stop sets a running run aside, and leaves any other as it is. Its steps stay
// open, and it begins no more: a call that is in flight may still take effect.
func (e *Engine) Stop(ctx context.Context, id string) error {
	return e.manage(ctx, id, func(client dbos.Client, status Status) error {
		if status != Running {
			return nil
		}
		r := e.execution(id)
		err := park(client, id, "by Engine.Stop")
		if r != nil && err == nil {
			r.halt(errLost)
		}
		return err
	})
}

func park(client dbos.Client, id, reason string) error {
	if err := dbos.SetWorkflowAttributes(client, id, map[string]any{reasonAttribute: storable(reason)}); err != nil {
		return err
	}
	return dbos.CancelWorkflow(client, id)
}

// Resume continues a stopped run, and leaves any other as it is. One of the
// launched processes picks it up within about a second.
func (e *Engine) Resume(ctx context.Context, id string) error {
	return e.manage(ctx, id, func(client dbos.Client, status Status) error {
		if status != Stopped {
			return nil
		}
		_, err := dbos.ResumeWorkflow[string](client, id)
		return err
	})
}

// TakeOver hands the running runs of a dead [Process] to those that are launched,
// and returns their ids.
//
// It is safe even if that process is alive. It can then record nothing more and
// begin no step, and a call that both of them send has one key. Only a [Step]
// that it is in the middle of may run in both at once.
func (e *Engine) TakeOver(ctx context.Context, process string) (ids []string, err error) {
	if err := checkName("name of the process", process); err != nil {
		return nil, fmt.Errorf("flow: taking over: %w", err)
	}
	runs, err := e.Runs(ctx, Filter{Status: Running, Process: process})
	if err != nil {
		return nil, err
	}
	for _, r := range runs {
		ids = append(ids, r.ID)
	}
	client, cancel := e.client(ctx)
	defer cancel()
	if _, err := dbos.ResumeWorkflows[string](client, ids); err != nil {
		return nil, fmt.Errorf("flow: taking over from %q: %w", process, err)
	}
	return ids, nil
}

// Delete removes a run that is not running, with its history. A later run with
// the same id is a new one, with keys of its own.
func (e *Engine) Delete(ctx context.Context, id string) error {
	return e.manage(ctx, id, func(client dbos.Client, status Status) error {
		if status == Running {
			return errors.New("it is running; stop it before you delete it")
		}
		return dbos.DeleteWorkflows(client, []string{id})
	})
}
