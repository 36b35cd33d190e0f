// Package inprocess makes a function call behave as a connection does.
package inprocess

import (
	"context"
	"errors"
)

// Serve calls serve, and returns when it does or when ctx ends. The caller may
// leave while a claimed method runs on. To the server that looks like a broken
// connection, and not like a deadline, which travels in the attempt.
func Serve[A, R any](ctx context.Context, attempt A, serve func(context.Context, A) R) (reply R, err error) {
	if ctx.Done() == nil {
		return serve(ctx, attempt), nil
	}
	conn, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	replies := make(chan R, 1)
	go func() {
		defer close(replies)
		replies <- serve(conn, attempt)
	}()
	select {
	case served, ok := <-replies:
		if !ok {
			return reply, errors.New("the method ended its goroutine")
		}
		return served, nil
	case <-ctx.Done():
		return reply, context.Cause(ctx)
	}
}
