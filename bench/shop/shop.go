// Package shop is the service that every contestant serves.
package shop

import (
	"context"
	"strconv"
)

//go:generate go tool dogen

// Shop has only unmarked methods, so every call is claimed in the ledger.
//
//do:retry
type Shop interface {
	Add(ctx context.Context, sku string, qty int) (total int, err error)
	Checkout(ctx context.Context, order Order) (Receipt, error)
	Echo(ctx context.Context, text string) (string, error)
}

// An Order is a message with some structure.
type Order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Lines    []Line `json:"lines"`
}

// A Line is one item of an order.
type Line struct {
	SKU   string `json:"sku"`
	Qty   int64  `json:"qty"`
	Cents int64  `json:"cents"`
}

// A Receipt answers an order.
type Receipt struct {
	Order string `json:"order"`
	Cents int64  `json:"cents"`
}

// NewOrder returns an order of ten lines, which come to 5,500 cents.
func NewOrder() Order {
	order := Order{ID: "ord_8e03978e40d5", Customer: "cus_43e8bc936894"}
	for i := range int64(10) {
		order.Lines = append(order.Lines, Line{SKU: "sku-0000" + strconv.FormatInt(i, 10), Qty: i + 1, Cents: 100})
	}
	return order
}

// Impl implements [Shop] with next to no work.
type Impl struct{}

// Add implements [Shop].
func (Impl) Add(_ context.Context, sku string, qty int) (int, error) { return len(sku) + qty, nil }

// Checkout implements [Shop].
func (Impl) Checkout(_ context.Context, order Order) (Receipt, error) {
	receipt := Receipt{Order: order.ID}
	for _, line := range order.Lines {
		receipt.Cents += line.Qty * line.Cents
	}
	return receipt, nil
}

// Echo implements [Shop].
func (Impl) Echo(_ context.Context, text string) (string, error) { return text, nil }
