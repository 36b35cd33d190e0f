// Package compat tests that dogen stays backward compatible: in its public API,
// its wire format, its ledgers, and the code that an earlier generator wrote.
//
// release_test.go builds testdata/peer with the released commit and with today's
// code, and runs the two against each other. To cover more, add an entry to
// releaseCases or methodKinds there.
//
// frozen.go was generated from frozen_source.go, whose directives were then
// taken out, so no generator touches it again. It stands for the code that users
// have committed, and is never edited.
//
// testdata/api.txt has a line for each fact of the public API, and
// testdata/wire.json has the exchanges of each scene in scenes_test.go. This adds
// what is new to both, and drops or changes nothing unless -force follows:
//
//	go test ./internal/systemtest/compat -record
package compat

import (
	"context"
	"errors"
	"fmt"
)

//go:generate go tool dogen

// ErrDeclined is a declared sentinel.
var ErrDeclined = errors.New("declined")

// LimitError is a declared type with a cause.
type LimitError struct {
	Limit int64
	Err   error
}

func (e *LimitError) Error() string { return fmt.Sprintf("over %d: %v", e.Limit, e.Err) }

// Order carries its own key.
type Order struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
}

// Till is [FrozenTill] as today's generator has it.
//
//do:object
//do:name shop.Till
//do:retry maxRetries=1
//do:errors fs.ErrNotExist
type Till interface {
	Charge(ctx context.Context, cents int64, memo string) (total int64, err error)

	//do:retry replay=result attemptTimeout=30s
	Refund(ctx context.Context, cents int64, memo string) (total int64, err error)

	//do:key order.ID
	Place(ctx context.Context, order Order) error

	//do:retryable
	Inspect(context.Context, bool, ...[]byte) (string, [][]byte, error)
}
