// Package nextversion is a later version of the simulation's service, for the worlds
// in which two versions run side by side.
package nextversion

import (
	"context"
	"errors"
)

//go:generate go tool dogen

// ErrDeclined is the declared error of both versions.
var ErrDeclined = errors.New("declined")

// Service differs from the first version in every method: each has another key, or
// has become or ceased to be retryable.
//
//do:name simulation.Service
//do:retry
type Service interface {
	//do:retryable
	Unmarked(ctx context.Context, key string, amount int) (string, error)

	//do:key key
	Stored(ctx context.Context, key string, amount int) (string, error)

	//do:retry replay=result
	Keyed(ctx context.Context, key string, amount int) (string, error)

	Retryable(ctx context.Context, key string, amount int) (string, error)

	//do:key key
	Both(ctx context.Context, key string, amount int) (string, error)
}
