package stub

import (
	"context"
	"io"
	"iter"

	"github.com/dogen/dogen/runtime/internal/service"
)

// Streams are the streams of one call.
type Streams struct {
	// In is the stream parameter, if the method has one.
	In io.Reader
	// Out points to the stream result, if the method has one.
	Out Out
}

// Out points to the variable that holds a result stream.
type Out struct{ out service.Out }

// Bytes returns the Out of a stream of bytes.
func Bytes(result *io.ReadCloser) Out { return Out{service.Out{Bytes: result}} }

// Items returns the Out of a stream of items.
func Items[T any](result *iter.Seq2[T, error]) Out { return Out{service.Out{Items: items[T]{result}}} }

// CallStream is [Client.Call] for a method with a stream. The streams are not among
// args or results.
func (c *Client) CallStream(ctx context.Context, method string, args any, streams Streams, results ...any) error {
	return c.stub.CallStream(ctx, method, args, service.Streams{In: streams.In, Out: streams.Out.out}, results)
}

// HandleStream is [Handle] for a method with a stream. Fn finds In in streams, and sets Out.
func HandleStream[S, A any](method string, fn func(ctx context.Context, impl S, args *A, streams *Streams) (Results, error)) Handler[S] {
	return Handler[S]{
		method:  method,
		newArgs: func() any { return new(A) },
		invokeStream: func(ctx context.Context, impl, args any, erased *service.Streams) ([]any, error) {
			streams := Streams{In: erased.In}
			results, err := fn(ctx, impl.(S), args.(*A), &streams)
			erased.Out = streams.Out.out
			return results, err
		},
	}
}

type items[T any] struct{ seq *iter.Seq2[T, error] }

func (s items[T]) Each(yield func(item any) bool) error {
	if *s.seq == nil {
		return nil
	}
	for item, err := range *s.seq {
		if err != nil || !yield(&item) {
			return err
		}
	}
	return nil
}

func (s items[T]) Set(source service.ItemSource) {
	*s.seq = func(yield func(T, error) bool) {
		err := source.Begin()
		if err == nil {
			defer source.Close()
		}
		for more := err == nil; more; {
			var item T
			if more, err = source.Next(&item); more && !yield(item, nil) {
				return
			}
		}
		if err != nil {
			var zero T
			yield(zero, err)
		}
	}
}
