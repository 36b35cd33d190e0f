// Package probe is a service for the runtime's tests, with a method of each kind
// and an implementation that counts its runs.
package probe

import (
	"context"
	"errors"
	"fmt"
	_ "io/fs" // for //do:errors
	"math/big"
	"sync/atomic"
	"time"
)

//go:generate go tool dogen

// ErrDeclined is a declared sentinel.
var ErrDeclined = errors.New("declined")

// LimitError is a declared type with a pointer receiver and a cause.
type LimitError struct {
	Limit int64
	Err   error
}

func (e *LimitError) Error() string { return fmt.Sprintf("over %d: %s", e.Limit, e.Err.Error()) }
func (e *LimitError) Unwrap() error { return e.Err }

// CodeError is a declared type that is no struct.
type CodeError int

func (e CodeError) Error() string { return fmt.Sprintf("code %d", int(e)) }

// Order carries its own key.
type Order struct {
	ID string
	N  int
}

// Values has the types that JSON is apt to alter.
type Values struct {
	Text     string
	Bytes    []byte
	Time     time.Time
	Duration time.Duration
	Big      *big.Int
	Int      int64
	Float    float64
	ByNumber map[int]string
	Nil      []int
	Empty    []int
	Any      any
	Next     *Values
}

// Probe has a method of each kind.
//
//do:retry
//do:errors fs.ErrNotExist
type Probe interface {
	Once(ctx context.Context, n int) (int, error)

	//do:retryable
	Again(ctx context.Context, n int) (int, error)

	//do:retry replay=result
	Stored(ctx context.Context, n int) (int, error)

	//do:retryable
	//do:retry replay=result
	Both(ctx context.Context, n int) (int, error)

	//do:key order.ID
	Keyed(ctx context.Context, order *Order) (int, error)

	//do:retry replay=result
	Echo(ctx context.Context, values Values, padding int) (Values, []byte, error)
}

// Impl implements [Probe].
type Impl struct {
	// Do, if set, is the body of every method but Echo. Without it a method
	// returns the number of its run.
	Do   func(ctx context.Context, n int) (int, error)
	runs atomic.Int64
}

// Runs returns how many times a method was entered.
func (p *Impl) Runs() int { return int(p.runs.Load()) }

// Once implements [Probe].
func (p *Impl) Once(ctx context.Context, n int) (int, error) {
	run := p.runs.Add(1)
	if p.Do == nil {
		return int(run), nil
	}
	return p.Do(ctx, n)
}

// Again implements [Probe].
func (p *Impl) Again(ctx context.Context, n int) (int, error) { return p.Once(ctx, n) }

// Stored implements [Probe].
func (p *Impl) Stored(ctx context.Context, n int) (int, error) { return p.Once(ctx, n) }

// Both implements [Probe].
func (p *Impl) Both(ctx context.Context, n int) (int, error) { return p.Once(ctx, n) }

// Keyed implements [Probe].
func (p *Impl) Keyed(ctx context.Context, order *Order) (int, error) { return p.Once(ctx, order.N) }

// Echo implements [Probe].
func (p *Impl) Echo(_ context.Context, values Values, padding int) (Values, []byte, error) {
	p.runs.Add(1)
	return values, make([]byte, padding), nil
}
