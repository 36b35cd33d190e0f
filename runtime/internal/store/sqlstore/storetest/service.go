package storetest

import (
	"context"
	"errors"
	"log/slog"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

//go:generate go tool dogen

// ErrDeclined is the declared error of [Bank].
var ErrDeclined = errors.New("declined")

// Bank is a service with transactional methods, for testing a store through a dispatcher.
//
//do:transactional
//do:retry backoff=5ms maxBackoff=50ms
type Bank interface {
	Pay(ctx context.Context) error
	//do:transactional isolation=serializable
	Audit(ctx context.Context) error
}

// Account is an object with a transactional method.
//
//do:object
type Account interface {
	//do:transactional
	Pay(ctx context.Context) error
	//do:retryable
	Balance(ctx context.Context) (int, error)
}

// A Func implements [Bank], with the same body for each method.
type Func func(ctx context.Context) error

// Pay implements [Bank].
func (f Func) Pay(ctx context.Context) error { return f(ctx) }

// Audit implements [Bank].
func (f Func) Audit(ctx context.Context) error { return f(ctx) }

// Quiet keeps a dispatcher's log out of the test's output.
var Quiet = do.WithLogger(slog.New(slog.DiscardHandler))

// Serve returns a stub of a dispatcher that runs f.
func Serve(l ledger.Ledger, f Func, opts ...do.ServerOption) Bank {
	return NewBankClient(do.InProcess(NewBankDispatcher(f, l, append(opts, Quiet)...)))
}

// AtOnce makes n calls at the same time, and returns their errors.
func AtOnce(n int, call func(i int) error) error {
	errs := make(chan error)
	for i := range n {
		go func() { errs <- call(i) }()
	}
	var all error
	for range n {
		all = errors.Join(all, <-errs)
	}
	return all
}
