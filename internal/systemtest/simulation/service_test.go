package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/internal/testkit/nextversion"
	"github.com/dogen/dogen/runtime/do"
)

//go:generate go tool dogen

// ErrDeclined is a declared error.
var ErrDeclined = nextversion.ErrDeclined

// Service has each kind of method that memory can serve. Results and errors name
// the run that made them.
//
//do:retry
type Service interface {
	Unmarked(ctx context.Context, key string, amount int) (string, error)

	//do:retry replay=result
	Stored(ctx context.Context, key string, amount int) (string, error)

	//do:key key
	Keyed(ctx context.Context, key string, amount int) (string, error)

	//do:retryable
	Retryable(ctx context.Context, key string, amount int) (string, error)

	//do:retryable
	//do:retry replay=result
	Both(ctx context.Context, key string, amount int) (string, error)
}

// A method restates a directive for the judge, which does not ask the runtime.
type method struct {
	name      string
	call      func(Service, context.Context, string, int) (string, error)
	retryable bool
	stored    bool
	keyed     bool
}

var methods = []method{
	{name: "Unmarked", call: Service.Unmarked},
	{name: "Stored", call: Service.Stored, stored: true},
	{name: "Keyed", call: Service.Keyed, stored: true, keyed: true},
	{name: "Retryable", call: Service.Retryable, retryable: true},
	{name: "Both", call: Service.Both, retryable: true, stored: true},
}

// A run is an entry in the log of effects: a method began and did not back out.
type run struct {
	*arrival
	name   string
	began  time.Time
	amount int
	ending ending
	late   bool // its context had ended when it returned
	// rivals are its key's earlier runs with which one lease had reason to lapse.
	rivals []*run
}

// interrupted reports whether the run's error may be due to the end of its context. A
// retryable method then gives its key back.
func (r *run) interrupted() bool { return r.ending == cutOff || r.late }

type body struct{ *world }

func (b body) Unmarked(ctx context.Context, _ string, n int) (string, error)  { return b.run(ctx, n) }
func (b body) Stored(ctx context.Context, _ string, n int) (string, error)    { return b.run(ctx, n) }
func (b body) Keyed(ctx context.Context, _ string, n int) (string, error)     { return b.run(ctx, n) }
func (b body) Retryable(ctx context.Context, _ string, n int) (string, error) { return b.run(ctx, n) }
func (b body) Both(ctx context.Context, _ string, n int) (string, error)      { return b.run(ctx, n) }

func (b body) run(ctx context.Context, amount int) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := ctx.Value(arrivalKey{}).(*arrival)
	k := a.call.key
	f := b.draw(k, methodFaults)
	if f == triesAgain {
		a.process.elapse(b.shortDelay())
		return "", do.TryAgain(errors.New("busy"), b.upTo(time.Second))
	}

	b.runs++
	r := &run{arrival: a, name: fmt.Sprint("run ", b.runs), began: time.Now(), amount: amount}
	for _, earlier := range k.runs {
		// An owner can be replaced before its own run begins, and then it runs second.
		if earlier.troubled() || a.arrived.Before(earlier.began) && a.troubled() {
			r.rivals = append(r.rivals, earlier)
		}
	}
	k.runs = append(k.runs, r)
	b.note(k, "%v: %s", a, r.name)

	switch f {
	case runsLong:
		a.process.elapse(b.upTo(4 * lease))
	case waitsOnContext:
		timer := time.NewTimer(b.upTo(4 * lease))
		defer timer.Stop()
		b.unlocked(func() {
			select {
			case <-timer.C:
			case <-ctx.Done():
			}
		})
		if err := ctx.Err(); err != nil {
			r.ending = cutOff
			b.seen[contextEnded]++
			return "", fmt.Errorf("%s: %w", r.name, err)
		}
	default:
		a.process.elapse(b.shortDelay())
	}
	switch f {
	case declines:
		r.ending = declaredError
		return "", fmt.Errorf("%s: %w", r.name, ErrDeclined)
	case fails:
		r.ending, r.late = otherError, ctx.Err() != nil
		return "", errors.New(r.name + ": broken")
	case panics:
		r.ending = panicked
		panic(r.name)
	}
	r.ending = succeeded
	return r.name, nil
}
