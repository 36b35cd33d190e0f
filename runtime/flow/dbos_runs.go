package flow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

var dbosStatuses = map[Status][]dbos.WorkflowStatusType{
	Running:   {dbos.WorkflowStatusPending, dbos.WorkflowStatusEnqueued, dbos.WorkflowStatusDelayed},
	Stopped:   {dbos.WorkflowStatusCancelled},
	Succeeded: {dbos.WorkflowStatusSuccess},
	Failed:    {dbos.WorkflowStatusError},
}

// reasonAttribute holds why a run was last stopped.
const reasonAttribute = "dogen.stopped"

// unclaimedAfter is how long a run waits in its queue before that is worth a reason.
const unclaimedAfter = 3 * time.Second

// A storedRun is a [Run] with the records of its input and output, if they were loaded.
type storedRun struct {
	Run
	input, output string
}

// loadFields selects the large fields of a [storedRun] to read.
type loadFields struct{ input, output bool }

// list returns the runs that f selects, the oldest first.
func (b *backend) list(ctx context.Context, f Filter, load loadFields) ([]storedRun, error) {
	const unlimited = 1<<31 - 1 // SQLite takes no offset without a limit
	rows, err := dbos.ListWorkflows(dbos.From(b.root, ctx),
		dbos.WithFilterLoadInput(load.input), dbos.WithFilterLoadOutput(load.output),
		dbos.WithFilterWorkflowIDs(ifSet(f.ID)...), dbos.WithFilterName(ifSet(f.Orchestrator)...),
		dbos.WithFilterStatus(dbosStatuses[f.Status]...), dbos.WithFilterExecutorIDs(ifSet(f.Process)...),
		dbos.WithFilterOffset(f.Offset), dbos.WithFilterLimit(cmp.Or(f.Limit, unlimited)))
	runs := make([]storedRun, len(rows))
	for i, row := range rows {
		runs[i] = storedRunOf(row)
	}
	return runs, err
}

func ifSet(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

func storedRunOf(row dbos.WorkflowStatus) storedRun {
	r := storedRun{Run: Run{ID: row.ID, Orchestrator: row.Name, Status: Running, Process: row.ExecutorID, Started: row.CreatedAt}}
	for status, stored := range dbosStatuses {
		if slices.Contains(stored, row.Status) {
			r.Status = status
		}
	}
	switch {
	case r.Status == Stopped:
		r.Reason, _ = row.Attributes[reasonAttribute].(string)
	case r.Status != Running:
		r.Ended = row.CompletedAt
	case row.Status == dbos.WorkflowStatusDelayed:
		r.Due = row.DelayUntil
	case row.Status == dbos.WorkflowStatusEnqueued && time.Since(row.UpdatedAt) > unclaimedAfter:
		r.Reason = fmt.Sprintf("waiting for a launched process that has registered %q", row.Name)
	}
	r.input, _ = row.Input.(string)
	r.output, _ = row.Output.(string)
	return r
}

// records returns a run's history, in order.
func (b *backend) records(ctx context.Context, id string) ([]string, error) {
	rows, err := dbos.GetWorkflowSteps(dbos.From(b.root, ctx), id, dbos.WithStepsLoadOutput(true))
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i], _ = row.Output.(string)
	}
	return texts, err
}

// stop marks a run as [Stopped], whichever process is executing it.
func (b *backend) stop(ctx context.Context, id, reason string) error {
	return stopWorkflow(dbos.From(b.root, ctx), id, reason)
}

// stopUntilClosed is stop with no limit but the closing of the backend.
func (b *backend) stopUntilClosed(id, reason string) error { return stopWorkflow(b.root, id, reason) }

func stopWorkflow(client dbos.Client, id, reason string) error {
	if err := dbos.SetWorkflowAttributes(client, id, map[string]any{reasonAttribute: storable(reason)}); err != nil {
		return err
	}
	return dbos.CancelWorkflow(client, id)
}

// resume queues a run for any launched process to execute.
func (b *backend) resume(ctx context.Context, id string) error {
	if waits, err := b.redelay(ctx, id); waits || err != nil {
		return err
	}
	_, err := dbos.ResumeWorkflow[string](dbos.From(b.root, ctx), id)
	return err
}

func (b *backend) delete(ctx context.Context, ids ...string) error {
	return dbos.DeleteWorkflows(dbos.From(b.root, ctx), ids)
}
