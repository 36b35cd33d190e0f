package probe

import (
	"context"
	"runtime"
)

// Counter is served as named objects.
//
//do:object
//do:retry replay=result
type Counter interface {
	// Bump adds one and returns the count.
	Bump(ctx context.Context) (int, error)
	// Visit calls Visit on the first of the names, with the rest.
	Visit(ctx context.Context, names []string) error
}

// Count implements [Counter] with no lock of its own.
type Count struct {
	N       int
	OnVisit func(ctx context.Context, names []string) error
	OnClose func() error
}

// Bump implements [Counter].
func (c *Count) Bump(context.Context) (int, error) {
	n := c.N
	runtime.Gosched() // invites a lost update
	c.N = n + 1
	return c.N, nil
}

// Visit implements [Counter].
func (c *Count) Visit(ctx context.Context, names []string) error { return c.OnVisit(ctx, names) }

// Close implements [io.Closer].
func (c *Count) Close() error {
	if c.OnClose == nil {
		return nil
	}
	return c.OnClose()
}
