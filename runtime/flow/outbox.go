package flow

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/runtime/internal/scope"
)

// StartTx is [Orchestrator.Start] in the transaction of the //do:transactional method
// that was given ctx. The run exists if and only if the method's writes commit, and
// any launched process then picks it up. This engine need not be launched.
//
// The engine must be opened on the ledger's database: the same SQLite file, or the
// same PostgreSQL database. Return any error but [ErrIDReused] from the method,
// since the transaction may be unable to go on.
func (o *Orchestrator[I, O]) StartTx(ctx context.Context, id string, in I) error {
	return o.StartTxAt(ctx, id, in, time.Time{})
}

// StartTxAt is [Orchestrator.StartTx] for a run that begins no earlier than at. Until
// then the run is [Running], can be signalled, and takes no memory in any process. If
// StartTxAt joins a run that has the id, that run keeps its own time.
func (o *Orchestrator[I, O]) StartTxAt(ctx context.Context, id string, in I, at time.Time) error {
	tx, err := o.program.engine.methodTx(ctx)
	if err == nil {
		err = o.startIn(ctx, tx, id, in, at)
	}
	return runError(id, err)
}

func (o *Orchestrator[I, O]) startIn(ctx context.Context, tx *sql.Tx, id string, in I, at time.Time) error {
	p := o.program
	input, err := encodeValue(in)
	if err != nil {
		return fmt.Errorf("the input cannot be stored: %w", err)
	}
	text, err := encodeInput(id, record{Value: input})
	if err != nil {
		return err
	}
	if err := p.engine.backend.enqueueIn(ctx, tx, p, id, text, at); !errors.Is(err, errIDTaken) {
		return err
	}
	row, err := p.engine.backend.findIn(ctx, tx, id)
	if err != nil {
		return err
	}
	return p.checkJoin(row, record{Value: input})
}

// SignalTx is [Engine.Signal] in the transaction of the //do:transactional method that
// was given ctx. The signal is stored if and only if the method's writes commit, and stays
// unread if the run has ended by then. See [Orchestrator.StartTx] for what that needs.
func (e *Engine) SignalTx(ctx context.Context, id, name string, value any) error {
	tx, err := e.methodTx(ctx)
	if err != nil {
		return runError(id, err)
	}
	m, err := signalFor(ctx, id, name, value)
	if err == nil {
		err = e.backend.send(ctx, tx, id, m)
	}
	return runError(id, err)
}

// methodTx returns the transaction of the method that was given ctx, once it is
// known to be in the engine's database. Elsewhere nobody would find what it stores.
func (e *Engine) methodTx(ctx context.Context) (*sql.Tx, error) {
	tx := scope.From(ctx).Tx
	switch {
	case tx == nil:
		return nil, errors.New("the context has no transaction; pass that of a //do:transactional method")
	case e.ctx.Err() != nil:
		return nil, errClosed
	}
	return tx, e.backend.checkSameDatabase(ctx, tx)
}
