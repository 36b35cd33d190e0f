package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// An Orchestrator is a function that has been registered with an engine.
type Orchestrator[I, O any] struct{ program *program }

// A program is an orchestrator with its types erased. DBOS stores the name of this
// type with each run, so do not rename it.
type program struct {
	engine *Engine
	name   string
	// body returns the record of the run's end, or why the run must stop.
	body func(ctx context.Context, input json.RawMessage) (record, error)
}

// Register makes fn an orchestrator. Histories store name, so keep it as it is.
// I and O are stored as JSON. Register panics if the name is taken or unfit, or
// the engine is launched.
func Register[I, O any](e *Engine, name string, fn func(context.Context, I) (O, error)) *Orchestrator[I, O] {
	p := &program{engine: e, name: name}
	p.body = func(ctx context.Context, input json.RawMessage) (record, error) {
		in, err := decodeValue[I](input)
		if err != nil {
			return record{}, fmt.Errorf("the run's input no longer fits: %w", err)
		}
		out, err := fn(ctx, in)
		if next, ok := errors.AsType[*continuation](err); ok {
			return next.record(checkFits[I])
		}
		return outcomeOf(out, err, e.declared)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	switch err := checkName("orchestrator's name", name); {
	case err != nil:
		panic("flow.Register: " + err.Error())
	case e.names[name]:
		panic(fmt.Sprintf("flow.Register: %q is registered already", name))
	case e.launched:
		panic(fmt.Sprintf("flow.Register: %q comes after Launch, which has to find every orchestrator", name))
	}
	e.names[name] = true
	e.backend.register(p)
	return &Orchestrator[I, O]{p}
}

// Start begins a run, and returns once that is stored. If the id is taken by a
// run with the same input, Start joins it, finished or not, so it is safe to
// repeat. With other input it fails with [ErrIDReused].
//
// ctx bounds only the starting. The run gets neither its deadline nor its values.
// If ctx ends first, the run may start all the same.
func (o *Orchestrator[I, O]) Start(ctx context.Context, id string, in I) error {
	if err := checkOutsideBranch(ctx, "Orchestrator.Start"); err != nil {
		return err
	}
	input, err := encodeValue(in)
	if err != nil {
		return runError(id, fmt.Errorf("the input cannot be stored: %w", err))
	}
	return runError(id, o.program.start(ctx, id, record{Value: input}))
}

// encodeInput returns what is stored with a new run.
func encodeInput(id string, input record) (string, error) {
	input.Kind, input.At = kindInput, time.Now()
	text, err := input.encode()
	return text, errors.Join(err, checkName("run's id", id))
}

func (p *program) start(ctx context.Context, id string, input record) error {
	e := p.engine
	text, err := encodeInput(id, input)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if !e.enter() {
		return errClosed
	}
	e.mu.Lock()
	launched := e.launched
	e.mu.Unlock()
	if !launched {
		e.busy.Done()
		return errors.New("the engine is not launched; call Engine.Launch before Start")
	}
	// The backend takes no context here, so wait for it on the side.
	stored := make(chan error, 1)
	go func() {
		defer e.busy.Done()
		stored <- e.backend.start(p, id, text)
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err = <-stored:
	}
	if !errors.Is(err, errIDTaken) {
		return err
	}
	row, err := e.find(ctx, id, loadFields{input: true})
	if err != nil {
		return err
	}
	return p.checkJoin(row, input)
}

// checkJoin checks that the run that has an id is the one that was asked for.
func (p *program) checkJoin(row storedRun, input record) error {
	if err := p.checkOwns(row); err != nil {
		return err
	}
	first, err := decodeRecord(row.input)
	if err != nil {
		return err
	}
	if input.Parent != "" && first.Key != input.Key {
		return fmt.Errorf("%w: it is not the child of this step", ErrIDReused)
	}
	same, err := sameValue(first.Value, input.Value)
	if err == nil && !same {
		return fmt.Errorf("%w: it was started with other input", ErrIDReused)
	}
	return err
}

func (p *program) find(ctx context.Context, id string, load loadFields) (storedRun, error) {
	row, err := p.engine.find(ctx, id, load)
	if err == nil {
		err = p.checkOwns(row)
	}
	return row, err
}

func (p *program) checkOwns(row storedRun) error {
	if row.Orchestrator != p.name {
		return fmt.Errorf("%w: it is a run of %q, not of %q", ErrIDReused, row.Orchestrator, p.name)
	}
	return nil
}

// Await waits for a run to finish, in whichever process, and returns what the
// orchestrator returned: its result or its error. If the run is stopped, the
// error matches [ErrStopped] and says why. Inside a [Step], whose error would be
// final, Await waits for the run to be resumed instead.
func (o *Orchestrator[I, O]) Await(ctx context.Context, id string) (out O, err error) {
	if err := checkOutsideBranch(ctx, "Orchestrator.Await"); err != nil {
		return out, err
	}
	end, err := o.program.await(ctx, id)
	switch {
	case err != nil:
		return out, runError(id, err)
	case end.Error != nil:
		return out, end.Error.restore(o.program.engine.declared)
	}
	out, err = decodeValue[O](end.Value)
	return out, runError(id, err)
}

func (p *program) await(ctx context.Context, id string) (record, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		row, err := p.find(ctx, id, loadFields{output: true})
		if err != nil {
			return record{}, err
		}
		switch row.Status {
		case Succeeded, Failed:
			return decodeRecord(row.output)
		case Stopped:
			if scope.From(ctx).Orchestration == nil {
				return record{}, fmt.Errorf("%w: %s", ErrStopped, row.Reason)
			}
		}
		// An execution in this process says when it ends, and spares the polling.
		if r := p.engine.executionOf(id); r != nil && r.ctx.Err() == nil {
			wait, cancel := withCancelFrom(ctx, r.ctx)
			if retry.Sleep(wait, time.Second); r.ctx.Err() != nil {
				pause = time.Millisecond
			}
			cancel()
		}
		retry.Sleep(ctx, pause)
	}
}
