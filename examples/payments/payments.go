package main

import (
	"context"
	"errors"
)

//go:generate go tool dogen

// The ways a transfer or a deposit is declined. They are declared, so they are recorded like
// a receipt: the same call gets the same answer, even once there is money.
var (
	ErrBadTransfer       = errors.New("a transfer moves 1 to 1,000,000,000 cents to another account")
	ErrNoSuchAccount     = errors.New("no such account")
	ErrInsufficientFunds = errors.New("insufficient funds")
	ErrBadDeposit        = errors.New("a deposit is of 1 to 1,000,000,000 cents")
	ErrCardDeclined      = errors.New("the card was declined")
)

// Payments moves money into and out of the caller's own account.
//
//do:name payments.Payments
type Payments interface {
	// Transfer moves the money once, however often it is sent with one ID.
	//
	//do:transactional
	//do:key order.ID
	Transfer(ctx context.Context, order Order) (Receipt, error)

	// Deposit charges a card and credits the account, once for each ID.
	//
	//do:transactional
	//do:key payment.ID
	Deposit(ctx context.Context, payment Payment) (Receipt, error)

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

// A Payment asks for a deposit.
type Payment struct {
	// ID is the caller's own name for it.
	ID string `json:"id"`
	// Card is the processor's token for a card.
	Card  string `json:"card"`
	Cents int64  `json:"cents"`
}

// A Receipt confirms a transfer or a deposit.
type Receipt struct {
	// Balance is what the caller had just after it.
	Balance int64 `json:"balance"`
}
