package stub

import (
	"context"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/dispatch"
	"github.com/dogen/dogen/runtime/internal/service"
	"github.com/dogen/dogen/runtime/ledger"
)

// Results points to each of a method's results but its error.
type Results []any

// A Handler runs one method of the interface S.
type Handler[S any] struct {
	method  string
	newArgs func() any
	invoke  func(ctx context.Context, impl, args any) ([]any, error)

	invokeStream func(ctx context.Context, impl, args any, streams *service.Streams) ([]any, error)
}

// Handle returns the handler of a method whose arguments arrive in an A.
func Handle[S, A any](method string, fn func(ctx context.Context, impl S, args *A) (Results, error)) Handler[S] {
	return Handler[S]{
		method:  method,
		newArgs: func() any { return new(A) },
		invoke: func(ctx context.Context, impl, args any) ([]any, error) {
			return fn(ctx, impl.(S), args.(*A))
		},
	}
}

// NewDispatcher returns a dispatcher of impl. It panics if impl is nil, if an
// option is out of range, or if the ledger cannot serve s.
func NewDispatcher[S any](s Service, handlers []Handler[S], impl S, l ledger.Ledger, opts []do.ServerOption) *do.Dispatcher {
	return newDispatcher(s, handlers, dispatch.Implementation{Value: impl}, l, opts)
}

// NewObjects returns a dispatcher of named objects. It panics as [NewDispatcher] does.
func NewObjects[S any](s Service, handlers []Handler[S], open func(ctx context.Context, name string) (S, error), l ledger.Ledger, opts []do.ServerOption) *do.Dispatcher {
	var objects dispatch.Implementation
	if open != nil {
		objects.Open = func(ctx context.Context, name string) (any, error) { return open(ctx, name) }
	}
	return newDispatcher(s, handlers, objects, l, opts)
}

func newDispatcher[S any](s Service, handlers []Handler[S], impl dispatch.Implementation, l ledger.Ledger, opts []do.ServerOption) *do.Dispatcher {
	service := s.erase()
	for _, h := range handlers {
		m := service.Methods[h.method]
		m.NewArgs, m.Invoke, m.InvokeStream = h.newArgs, h.invoke, h.invokeStream
	}
	return (*do.Dispatcher)(dispatch.New(service, impl, l, server.Configure(opts)))
}
