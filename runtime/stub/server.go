package stub

import (
	"context"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/bridge"
	"github.com/dogen/dogen/runtime/ledger"
)

// Results points to each of a method's results but its error.
type Results []any

// A Handler runs one method of the interface S.
type Handler[S any] struct {
	method  string
	newArgs func() any
	run     func(ctx context.Context, impl, args any) ([]any, error)
}

// Handle returns the handler of a method whose arguments arrive in an A.
func Handle[S, A any](method string, fn func(ctx context.Context, impl S, args *A) (Results, error)) Handler[S] {
	return Handler[S]{
		method:  method,
		newArgs: func() any { return new(A) },
		run: func(ctx context.Context, impl, args any) ([]any, error) {
			return fn(ctx, impl.(S), args.(*A))
		},
	}
}

// NewDispatcher returns a dispatcher of impl. It panics if impl is nil, if an
// option is out of range, or if the ledger cannot serve s.
func NewDispatcher[S any](s Service, handlers []Handler[S], impl S, l ledger.Ledger, opts []do.ServerOption) *do.Dispatcher {
	return construct.Dispatcher(served(s, handlers), bridge.Target{Impl: impl}, l, opts)
}

// NewObjects returns a dispatcher of named objects. It panics as [NewDispatcher] does.
func NewObjects[S any](s Service, handlers []Handler[S], open func(ctx context.Context, name string) (S, error), l ledger.Ledger, opts []do.ServerOption) *do.Dispatcher {
	var target bridge.Target
	if open != nil {
		target.Open = func(ctx context.Context, name string) (any, error) { return open(ctx, name) }
	}
	return construct.Dispatcher(served(s, handlers), target, l, opts)
}

func served[S any](s Service, handlers []Handler[S]) *bridge.Service {
	service := s.erase()
	for _, h := range handlers {
		m := service.Methods[h.method]
		m.NewArgs, m.Run = h.newArgs, h.run
	}
	return service
}
