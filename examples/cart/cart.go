// Package cart is a shopping cart whose methods are safe to retry.
package cart

import (
	"context"
	"errors"
)

//go:generate go tool dogen

// ErrOutOfStock keeps its identity across the wire.
var ErrOutOfStock = errors.New("out of stock")

// Cart is an ordinary interface. The directives are all that dogen needs.
//
//do:retry
type Cart interface {
	// Adding twice would be wrong, so a replay is rejected.
	Add(ctx context.Context, sku string, qty int) (total int, err error)

	//do:retryable
	SetQuantity(ctx context.Context, sku string, qty int) error

	//do:retry maxRetries=8 timeout=30s replay=result
	Checkout(ctx context.Context, order Order) (Receipt, error)
}

// An Order says who pays for the cart.
type Order struct {
	Card string `json:"card"`
}

// A Receipt says what was bought.
type Receipt struct {
	Number int            `json:"number"`
	Items  map[string]int `json:"items"`
}
