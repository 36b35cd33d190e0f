package flow

// This is the only file that imports DBOS Transact. The rest of the package uses
// it through the types backend and workflow, whose methods mention no DBOS type.

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // modernc.org/sqlite, which needs no cgo
	"github.com/jackc/pgx/v5/pgxpool"
)

// errIDTaken means that a run with the id exists already.
var errIDTaken = errors.New("the id is taken")

// A database is an open connection pool. One of sqlite and postgres is set.
type database struct {
	sqlite   *sql.DB
	postgres *pgxpool.Pool
	close    func() error
}

// A backend stores runs and their records, and calls [program.drive] for each run
// that this process is to execute. It treats a record as text.
type backend struct {
	root    dbos.Context
	cancel  context.CancelFunc
	closing atomic.Bool
}

// openBackend creates or migrates the tables. ctx bounds only the opening.
func openBackend(ctx context.Context, db database, process string, logger *slog.Logger) (*backend, error) {
	b := new(backend)
	config := dbos.Config{
		// DBOS continues only the runs of its own version, which by default is a hash
		// of the executable. Here every build may continue every run, and divergence
		// is caught step by step.
		AppName: "dogen", ApplicationVersion: "dogen", ExecutorID: process,
		SQLiteSystemDB: db.sqlite,
		Serializer:     plainSerializer{},
		// DBOS warns of every run that stops, and logs an error for each poll that
		// its own shutdown interrupts. Neither is of use to an operator.
		Logger: slog.New(filterHandler{logger.Handler(), func(level slog.Level) bool { return level >= slog.LevelError && !b.closing.Load() }}),
	}
	if db.postgres != nil {
		config.SystemDBPool, config.DatabaseSchema = db.postgres, "dogen_flow"
	}
	// DBOS lives as long as the context that it is given.
	lifetime, cancel := context.WithCancel(context.Background())
	detach := context.AfterFunc(ctx, cancel)
	root, err := dbos.NewContext(lifetime, config)
	if !detach() {
		if err == nil {
			err = dbos.Shutdown(root, closeWait)
		}
		err = errors.Join(ctx.Err(), err)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	b.root, b.cancel = root, cancel
	return b, nil
}

func (b *backend) launch() error { return dbos.Launch(b.root) }

// close leaves the database open.
func (b *backend) close() error {
	defer b.cancel()
	b.closing.Store(true)
	return dbos.Shutdown(b.root, closeWait)
}

// plainSerializer stores records as the JSON that they are, where DBOS would use base64.
type plainSerializer struct{}

func (plainSerializer) Name() string { return "dogen" }

func (plainSerializer) Encode(value any) (*string, error) {
	text, _ := value.(string) // anything else is nil
	return &text, nil
}

func (plainSerializer) Decode(text *string) (any, error) {
	if text == nil {
		return "", nil
	}
	return *text, nil
}

func (b *backend) register(p *program) {
	// By default DBOS gives up on a run after 100 restarts, which a long sleep outlasts.
	dbos.RegisterWorkflow(b.root, p.dbosWorkflow, dbos.WithWorkflowName(p.name), dbos.WithInstance(p), dbos.WithMaxRecoveryAttempts(0))
}

// ConfigName tells DBOS's registry one program from another. It would otherwise
// go by the name of the method dbosWorkflow, which they all share.
func (p *program) ConfigName() string { return p.name }

// dbosWorkflow is the function that DBOS runs. DBOS stores any return as the run's
// outcome, except during its shutdown or with ErrConflictingWorkflowID. So a run
// that has not finished must return in one of those two ways.
func (p *program) dbosWorkflow(ctx dbos.Context, input string) (string, error) {
	output, err := p.drive(workflow{ctx}, input)
	switch {
	case err == nil, errors.Is(err, errFailed):
		return output, err
	case errors.Is(err, errClosed):
		<-ctx.Done()
		return "", ctx.Err()
	}
	return "", dbos.ErrConflictingWorkflowID
}

// start stores a new run and begins it, or returns errIDTaken. It takes no
// context, because DBOS would make that the run's own and cancel the run with it.
func (b *backend) start(p *program, id, input string) error {
	_, err := dbos.RunWorkflow(b.root, p.dbosWorkflow, input, dbos.WithRunInstance(p),
		dbos.WithWorkflowID(id), dbos.WithWorkflowIDReusePolicy(dbos.WorkflowIDReusePolicyReject))
	if errors.Is(err, dbos.ErrWorkflowIDInUse) || errors.Is(err, dbos.ErrUnexpectedWorkflow) {
		return errIDTaken
	}
	return err
}

// A workflow gives one execution access to the records of its run.
type workflow struct{ ctx dbos.Context }

func (w workflow) runID() (string, error) { return dbos.GetWorkflowID(w.ctx) }

// readOrAppend returns the run's next record. If there is none, it stores offered
// and returns that. It fails with errNotOwner unless this is the run's latest execution.
func (w workflow) readOrAppend(offered string) (text string, appended bool, err error) {
	text, err = dbos.RunAsStep(w.ctx, func(context.Context) (string, error) {
		appended = true
		return offered, nil
	}, dbos.WithStepName("record"))
	if errors.Is(err, dbos.ErrConflictingWorkflowID) || errors.Is(err, dbos.ErrWorkflowCancelled) || errors.Is(err, dbos.ErrNonExistentWorkflow) {
		err = errNotOwner
	}
	return text, appended, err
}

var dbosStatuses = map[Status][]dbos.WorkflowStatusType{
	Running:   {dbos.WorkflowStatusPending, dbos.WorkflowStatusEnqueued},
	Stopped:   {dbos.WorkflowStatusCancelled},
	Succeeded: {dbos.WorkflowStatusSuccess},
	Failed:    {dbos.WorkflowStatusError},
}

// reasonAttribute holds why a run was last stopped.
const reasonAttribute = "dogen.stopped"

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
	if r.Status == Stopped {
		r.Reason, _ = row.Attributes[reasonAttribute].(string)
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
	_, err := dbos.ResumeWorkflow[string](dbos.From(b.root, ctx), id)
	return err
}

// resumeAll is resume for several runs. It skips those that no longer exist.
func (b *backend) resumeAll(ctx context.Context, ids []string) error {
	_, err := dbos.ResumeWorkflows[string](dbos.From(b.root, ctx), ids)
	return err
}

func (b *backend) delete(ctx context.Context, id string) error {
	return dbos.DeleteWorkflows(dbos.From(b.root, ctx), []string{id})
}
