// Package cart is the input of the parser's and the generator's examples, and
// is quoted by the manual.
package cart

import (
	"context"
	"errors"
)

//go:generate go tool dogen

// ErrOutOfStock is declared, so errors.Is works on the caller's side.
var ErrOutOfStock = errors.New("out of stock")

// Order is what is checked out.
type Order struct{ ID string }

//do:retry maxRetries=2
//do:errors fs.ErrNotExist
type Cart interface {
	// Adding twice would be wrong, so a replay is rejected.
	Add(ctx context.Context, sku string, qty int) (total int, err error)

	//do:retryable
	SetQuantity(ctx context.Context, sku string, qty int) error

	//do:retry maxRetries=8 timeout=30s // the customer is waiting
	//do:key order.ID
	Checkout(ctx context.Context, order Order) (receipt string, err error)
}
