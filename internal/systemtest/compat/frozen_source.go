package compat

import "context"

// FrozenTill has a method of each kind.
type FrozenTill interface {
	Charge(ctx context.Context, cents int64, memo string) (total int64, err error)

	Refund(ctx context.Context, cents int64, memo string) (total int64, err error)

	Place(ctx context.Context, order Order) error

	Inspect(context.Context, bool, ...[]byte) (string, [][]byte, error)
}

// FrozenBooks is generic, and its method is transactional.
type FrozenBooks[T any] interface {
	Post(ctx context.Context, entry T) (T, error)
}
