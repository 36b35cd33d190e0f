package main

import (
	"context"
	"errors"
	"log"
	"sync/atomic"
)

//go:generate go tool dogen

// ErrCardDeclined says that nothing was charged.
var ErrCardDeclined = errors.New("the card was declined")

// Shop is what the page calls.
//
//do:name shop.Shop
type Shop interface {
	// Charge takes the money. A retry gets the first receipt.
	//
	//do:retry replay=result
	Charge(ctx context.Context, cents int64) (Receipt, error)
}

// A Receipt confirms a charge.
type Receipt struct {
	// Number counts the charges, from 1.
	Number int64 `json:"number"`
	Cents  int64 `json:"cents"`
}

// A till is a Shop that only counts.
type till struct{ charges atomic.Int64 }

func (t *till) Charge(_ context.Context, cents int64) (Receipt, error) {
	if cents > 100_00 {
		return Receipt{}, ErrCardDeclined
	}
	receipt := Receipt{Number: t.charges.Add(1), Cents: cents}
	log.Printf("charge %d: %d cents", receipt.Number, cents)
	return receipt, nil
}
