package wallet

import (
	"context"
	"math"
	"sync"
)

// Account implements [Wallet] in memory. It knows nothing of retries.
type Account struct {
	mu      sync.Mutex
	balance int
}

// Deposit implements [Wallet].
func (a *Account) Deposit(_ context.Context, cents int) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cents <= 0 || cents > math.MaxInt-a.balance {
		return 0, ErrBadAmount
	}
	a.balance += cents
	return a.balance, nil
}

// Withdraw implements [Wallet].
func (a *Account) Withdraw(_ context.Context, cents int) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cents <= 0 {
		return 0, ErrBadAmount
	}
	if cents > a.balance {
		return 0, ErrInsufficientFunds
	}
	a.balance -= cents
	return a.balance, nil
}

// Balance implements [Wallet].
func (a *Account) Balance(context.Context) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.balance, nil
}
