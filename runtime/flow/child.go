package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/runtime/internal/codec"
)

// childCheck is how often a parent looks at a child that has not reported its end. A
// child that was deleted never will, and nor will one that an older release finished.
const childCheck = 10 * time.Minute

// Call runs the orchestrator as a child of the run that ctx belongs to, and returns what
// the child returned. It is one step of the parent. The child is a run with its own
// history, in any process. An empty id stands for one that is unique to the step. If
// another run has the id, Call fails with [ErrIDReused].
//
// While the child is stopped, the parent waits. If ctx ends, Call cancels the child, and
// still waits for it, so that the child has undone its work before the parent goes on.
//
// Outside a run, and inside a [Step], Call is Start and then Await.
func (o *Orchestrator[I, O]) Call(ctx context.Context, id string, in I) (out O, err error) {
	b := branchOf(ctx)
	if b == nil {
		if id == "" {
			id = NewID(ctx)
		}
		if err := o.Start(ctx, id, in); err != nil {
			return out, err
		}
		return o.Await(ctx, id)
	}
	p := o.program
	if err := b.checkUse("Orchestrator.Call"); err != nil {
		return out, err
	}
	key := stepKey(b.execution.history.seed, b.nextPath())
	id = cmp.Or(id, key)
	input, err := encodeValue(in)
	if p.engine != b.execution.engine {
		err = errors.Join(err, errors.New("it is registered with another engine"))
	}
	if err = errors.Join(err, checkName("run's id", id)); err != nil {
		b.abort(fmt.Errorf("step %s: the child %q cannot be started: %w", b.nextPath(), p.name, err))
	}
	fingerprint, _ := codec.Fingerprint(input) // it has just been encoded
	s := b.nextStep("flow.Call "+p.name+" "+id, hexHash("input", string(fingerprint[:])))
	if s.done == nil {
		s.key = key
		b.finish(s, b.runChild(ctx, s, p, id, record{Value: input, Parent: b.execution.id, Key: key}))
	}
	outcome := b.advancePast(s)
	if outcome.Error != nil {
		return out, b.errorOf(s, p.engine.declared)
	}
	out, err = decodeValue[O](outcome.Value)
	b.abortIfUndecodable(s, err)
	return out, nil
}

// runChild starts a child unless it has been started, and returns its outcome.
func (b *branch) runChild(ctx context.Context, s *step, p *program, id string, input record) record {
	r := b.execution
	failure := func(err error) record { return record{Error: storeError(runError(id, err), r.engine.declared)} }
	isEnd := func(m message) bool { return m.Kind == kindDone && m.Key == s.key }
	outcome := func(m message) record { return record{Message: m.id, Value: m.Value, Error: m.Error} }

	neverStarted := s.began.IsZero()
	b.open(s)
	if neverStarted && ctx.Err() != nil {
		b.exitIfHalted()
		return failure(ctx.Err())
	}
	// The end comes first: the child may have been deleted since, and must not run again.
	b.awaitTurn(r.inbox.sentAt(isEnd))
	if m, more := r.inbox.take(isEnd); more == nil {
		return outcome(m)
	}
	if err := b.useRun("starting a child", func() error { return p.start(r.ctx, id, input) }); err != nil {
		return failure(err)
	}
	for {
		var m message
		var ended bool
		b.try(ctx, func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, childCheck)
			defer cancel()
			m, ended = r.inbox.await(ctx, isEnd)
		})
		b.exitIfHalted()
		if ended {
			return outcome(m)
		}
		if ctx.Err() != nil {
			_ = b.useRun("cancelling a child", func() error { return r.engine.cancelRun(r.ctx, id) }) // it may have ended
			ctx = context.WithoutCancel(ctx)
		}
		var row storedRun
		err := b.useRun("looking at a child", func() (err error) {
			row, err = p.find(r.ctx, id, loadFields{output: true})
			return err
		})
		if err != nil {
			return failure(err)
		}
		if row.Status == Succeeded || row.Status == Failed {
			end, err := decodeRecord(row.output)
			b.abortIfUndecodable(s, err)
			return outcome(message{id: s.key, record: end})
		}
	}
}

// useRun is [execution.useRun] for a step, which ends the branch if the execution is halted.
func (b *branch) useRun(what string, use func() error) error {
	err := b.execution.useRun(what, use)
	b.exitIfHalted()
	return err
}

// useRun is [execution.persist] for something done to another run. It returns an error
// that is about that run, and not about the database.
func (r *execution) useRun(what string, use func() error) (refusal error) {
	halted := r.persist(what, func() error {
		err := use()
		if errors.Is(err, ErrNotFound) || errors.Is(err, ErrFinished) || errors.Is(err, ErrIDReused) {
			refusal, err = err, nil
		}
		return err
	})
	return cmp.Or(halted, refusal)
}

// reportEnd sends the end of a child to the step that waits for it, if any does. That
// comes before the end is stored, so a crash in between sends it again.
func (r *execution) reportEnd(input, end record) error {
	if input.Parent == "" {
		return nil
	}
	end.Key = input.Key
	_ = r.useRun("reporting to the parent", func() error {
		return r.engine.send(r.ctx, input.Parent, message{id: input.Key, record: end})
	})
	return context.Cause(r.ctx)
}
