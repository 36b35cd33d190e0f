package main

import (
	"context"
	"errors"
)

//go:generate go tool dogen

// The ways a transfer is declined. They are declared, so they are recorded like
// a receipt: the same transfer gets the same answer, even once there is money.
var (
	ErrBadTransfer       = errors.New("a transfer moves 1 to 1,000,000,000 cents to another account")
	ErrNoSuchAccount     = errors.New("no such account")
	ErrInsufficientFunds = errors.New("insufficient funds")
)

// Payments moves money out of the caller's own account.
//
//do:name payments.Payments
type Payments interface {
	// Transfer moves the money once, however often it is sent with one ID.
	//
	//do:transactional
	//do:key order.ID
	Transfer(ctx context.Context, order Order) (Receipt, error)

	// Balance returns the caller's balance in cents.
	//
	//do:retryable
	Balance(ctx context.Context) (int64, error)
}

// An Order asks for a transfer.
type Order struct {
	// ID is the caller's own name for it. Other callers may use the same one.
	ID    string `json:"id"`
	To    string `json:"to"`
	Cents int64  `json:"cents"`
}

// A Receipt confirms a transfer.
type Receipt struct {
	// Balance is what the caller had left just after it.
	Balance int64 `json:"balance"`
}
