// Package wallet is a small service whose methods are safe to retry.
package wallet

import (
	"context"
	"errors"
)

//go:generate go tool dogen

// ErrInsufficientFunds is exported and starts with Err, so errors.Is finds it on
// the caller's side too.
var ErrInsufficientFunds = errors.New("insufficient funds")

// ErrBadAmount refuses an amount that is not above zero, or is too large.
var ErrBadAmount = errors.New("bad amount")

// Wallet holds money, in cents. With unknown=reject, an older server refuses a
// call with a field that it does not know, so the retry can reach a newer one.
//
//do:retry unknown=reject
type Wallet interface {
	// Deposit adds money. If its reply is lost, the retry gets the stored result.
	//
	//do:retry replay=result
	Deposit(ctx context.Context, cents int) (balance int, err error)

	// Withdraw takes money out. It has no directive of its own, so if its reply is
	// lost, the retry is rejected and the caller learns that the outcome is unknown.
	Withdraw(ctx context.Context, cents int) (balance int, err error)

	// Balance changes nothing, so a retry may run it again.
	//
	//do:retryable
	Balance(ctx context.Context) (int, error)
}
