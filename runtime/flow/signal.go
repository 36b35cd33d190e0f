package flow

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// ErrFinished means that a signal or a cancellation came after the end of its run.
var ErrFinished = errors.New("it has finished")

const maxSignalBytes = 1 << 20

// Signal sends a value to the [Wait] for name in a run, and returns once that is stored.
// The run may be in any process, and need not be waiting yet. The value is stored as
// JSON, of at most 1 MiB.
//
// To make Signal safe to repeat, give ctx a key with [do.WithKey]. Signals with the same
// run, name and key count once, and one with another value fails with [do.ErrKeyReused].
// Inside a [Step] it has a key already.
//
// It fails with [ErrNotFound] or [ErrFinished] if there is no run to read the signal.
func (e *Engine) Signal(ctx context.Context, id, name string, value any) error {
	if err := checkOutsideBranch(ctx, "Engine.Signal"); err != nil {
		return err
	}
	m, err := signalFor(ctx, id, name, value)
	if err == nil {
		err = e.send(ctx, id, m)
	}
	return runError(id, err)
}

// signalFor returns the message of a signal, with the key that ctx gives it.
func signalFor(ctx context.Context, id, name string, value any) (message, error) {
	var key string
	s := scope.From(ctx)
	if s.HasNextKey {
		if key = s.NextKey; key == "" {
			return message{}, wire.CheckName("key given to do.WithKey", key)
		}
	} else if inner, ok := s.Orchestration.(*stepScope); ok {
		target := hexHash("signal", id, name)
		key = innerKey(inner.key, target, inner.count(target))
	}
	return newSignal(name, key, value)
}

// newSignal returns the message of a signal. The key may be empty.
func newSignal(name, key string, value any) (m message, err error) {
	if err := checkName("signal's name", name); err != nil {
		return m, err
	}
	m = message{id: unkeyed + rand.Text(), record: record{Kind: kindSignal, At: time.Now(), Name: name}}
	if key != "" {
		m.id = hexHash("signal key", name, key)
	}
	// It is encoded as its own type, since the rules for an interface are looser.
	typed := reflect.ValueOf(&value)
	if value != nil {
		typed = reflect.New(reflect.TypeOf(value))
		typed.Elem().Set(reflect.ValueOf(value))
	}
	if m.Value, err = encodeUpTo(maxSignalBytes, typed.Interface()); err != nil {
		return m, fmt.Errorf("the signal %q cannot be stored: %w", name, err)
	}
	return m, nil
}

// checkRepeats checks that m says the same as the stored message that has its id.
func (m message) checkRepeats(stored string) error {
	earlier, err := decodeRecord(stored)
	if err != nil || m.Kind != kindSignal {
		return err
	}
	same, err := sameValue(earlier.Value, m.Value)
	if err == nil && !same {
		return fmt.Errorf("%w: the signal %q was sent with this key and another value", do.ErrKeyReused, m.Name)
	}
	return err
}

// Wait returns the value of the oldest unread signal that has the name, and waits for
// [Engine.Signal] if there is none. It fails only if ctx ends first. A signal that was
// sent before ctx's deadline is in time, even if the run was down until after it.
//
// A value that does not fit T, or has a member that T lacks, stops the run. If it still
// does not fit after [Engine.Resume], it is left unread, and Wait goes on waiting.
//
// Outside a run no signal can come, so Wait lasts until ctx ends.
func Wait[T any](ctx context.Context, name string) (T, error) {
	return wait[T](ctx, name, time.Time{})
}

// WaitTimeout is [Wait] that fails with [context.DeadlineExceeded] if no signal has been
// sent by d after [Now]. A wait that has begun keeps its time, even if the code changes d.
func WaitTimeout[T any](ctx context.Context, name string, d time.Duration) (T, error) {
	return wait[T](ctx, name, Now(ctx).Add(d))
}

func wait[T any](ctx context.Context, name string, timeout time.Time) (value T, err error) {
	b, err := branchFor(ctx, "flow.Wait")
	if err != nil {
		return value, err
	}
	if b == nil {
		ctx, cancel := withTimeLimit(ctx, timeout)
		defer cancel()
		<-ctx.Done()
		return value, ctx.Err()
	}
	if err := checkName("signal's name", name); err != nil {
		b.abort(fmt.Errorf("flow.Wait: %w", err))
	}
	s := b.nextStep("flow.Wait "+name, "")
	if s.began.IsZero() {
		s.wake = timeout
		b.open(s)
	}
	if s.done == nil {
		b.finish(s, b.receive(ctx, s, name, checkFits[T]))
	}
	outcome := b.advancePast(s)
	if outcome.Error != nil {
		return value, outcome.Error.restore(alwaysDeclared)
	}
	b.lastRead = []string{outcome.Message}
	value, err = decodeValue[T](outcome.Value)
	b.abortIfUndecodable(s, err)
	return value, nil
}

// withTimeLimit is [context.WithDeadline] for a limit that may be zero, which is none.
func withTimeLimit(ctx context.Context, limit time.Time) (context.Context, context.CancelFunc) {
	if limit.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, limit)
}

// checkFits is stricter than decoding, which would read a value of another struct type
// as a zero T.
func checkFits[T any](value []byte) error {
	var into struct {
		Result T `json:"result"`
	}
	_, err := codec.DecodeArgs(value, &into, true, nil)
	return err
}

// receive returns the outcome of a wait.
func (b *branch) receive(ctx context.Context, s *step, name string, fits func([]byte) error) record {
	r := b.execution
	<-r.catchUp.Done()
	deadline := earlier(ctx, s.wake)
	wanted := func(m message) bool {
		return m.Kind == kindSignal && m.Name == name && (deadline.IsZero() || !m.At.After(deadline)) &&
			(!r.history.wrongType[m.id] || fits(m.Value) == nil)
	}
	b.awaitTurn(cmp.Or(r.inbox.sentAt(wanted), deadline))
	ctx, release := withTimeLimit(ctx, deadline)
	defer release()
	ctx, cancel := withCancelFrom(ctx, r.ctx)
	defer cancel()
	m, found := r.inbox.await(ctx, wanted)
	if !found && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		// A signal may have been stored in time, and not announced yet.
		_ = r.persist("reading messages", func() error { return r.inbox.load(false) })
		var more <-chan struct{}
		m, more = r.inbox.take(wanted)
		found = more == nil
	}
	b.exitIfHalted()
	if !found {
		return record{Error: storeError(ctx.Err(), alwaysDeclared)}
	}
	if err := fits(m.Value); err != nil {
		err = fmt.Errorf("step %s: the signal %q does not fit the type that flow.Wait asks for: %w", s.path, name, err)
		b.writeStep(s, record{Kind: kindPostponed, Message: m.id, Error: &storedError{Text: err.Error()}})
		b.abort(err)
	}
	return record{Message: m.id, Value: m.Value}
}
