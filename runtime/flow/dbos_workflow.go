package flow

import (
	"context"
	"errors"
	"strings"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgconn"
)

func (b *backend) register(p *program) {
	// By default DBOS gives up on a run after 100 restarts, which a long sleep outlasts.
	dbos.RegisterWorkflow(b.root, p.dbosWorkflow, dbos.WithWorkflowName(p.name), dbos.WithInstance(p), dbos.WithMaxRecoveryAttempts(0))
}

// ConfigName tells DBOS's registry one program from another. It would otherwise
// go by the name of the method dbosWorkflow, which they all share.
func (p *program) ConfigName() string { return p.name }

// dbosWorkflow is the function that DBOS runs. DBOS stores any return as the run's
// outcome, except during its shutdown or with ErrWorkflowSuspended. So a run
// that has not finished must return in one of those two ways. After
// ErrConflictingWorkflowID, DBOS would poll for the run's outcome until it ends.
func (p *program) dbosWorkflow(ctx dbos.Context, input string) (string, error) {
	id, _ := dbos.GetWorkflowID(ctx) // drive reports the error
	defer p.engine.backend.driving.add(id)()
	end := p.observe(id, input)
	output, err := p.drive(workflow{ctx, p.engine}, input)
	end(err)
	switch {
	case err == nil, errors.Is(err, errFailed):
		return output, err
	case errors.Is(err, errClosed):
		<-ctx.Done()
		return "", ctx.Err()
	}
	return "", dbos.ErrWorkflowSuspended
}

// start stores a new run and begins or queues it, or returns errIDTaken. It takes no
// context, because DBOS would make that the run's own and cancel the run with it.
func (b *backend) start(p *program, id, input string) error {
	if k := p.engine.keeper.Load(); p.engine.startOnly || k != nil && k.busierThanPeers() {
		return b.enqueue(p.engine.ctx, p, id, input)
	}
	_, err := dbos.RunWorkflow(b.root, p.dbosWorkflow, input, dbos.WithRunInstance(p),
		dbos.WithWorkflowID(id), dbos.WithWorkflowIDReusePolicy(dbos.WorkflowIDReusePolicyReject))
	return startError(err)
}

func startError(err error) error {
	if errors.Is(err, dbos.ErrWorkflowIDInUse) || errors.Is(err, dbos.ErrUnexpectedWorkflow) {
		return errIDTaken
	}
	return err
}

// connectionException is a class of PostgreSQL's error codes.
const connectionException = "08"

// A workflow gives one execution access to the records of its run.
type workflow struct {
	ctx    dbos.Context
	engine *Engine
}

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
	// DBOS waits out a database that is down, but not PgBouncer's way of saying so, or that
	// its pool is busy. The keeper requeues a run that is left like this.
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(refusal.Code, connectionException) {
		w.engine.logger.Warn("dogen: waiting for the database", "while", "writing a history", "error", err.Error())
		w.engine.backend.mayHaveStranded.Store(true)
		err = errNotOwner
	}
	return text, appended, err
}
