package retries

import (
	"context"
	"fmt"

	"example.com/bank"
	"github.com/dogen/dogen/runtime/do"
)

func untilOK(n int, f func(int, error) error) (err error) {
	for i := range n {
		if err = f(i+1, err); err == nil {
			return nil
		}
	}
	return err
}

func eachIndex(n int, f func(int) error) error {
	for i := range n {
		if err := f(i); err != nil {
			return err
		}
	}
	return nil
}

func numberedAttempts(ctx context.Context, one bank.Bank, replicas []bank.Bank, amounts []int) {
	untilOK(3, func(int, error) error { return one.Charge(ctx, 1) }) // want `^retries.untilOK retries bank.Bank.Charge: up to 15 sends`
	untilOK(3, func(attempt int, _ error) error {
		return one.Pay(ctx, bank.Order{ID: "one", Attempt: attempt}) // want `up to 15 sends \(3 calls of 5 attempts\); leave`
	})
	shared := do.ShareRetries(ctx)
	untilOK(3, func(n int, _ error) error {
		return one.Charge(do.WithKey(shared, fmt.Sprint("charge", n)), 1) // want `each turn has a new key`
	})

	untilOK(len(replicas), func(i int, _ error) error { return replicas[i-1].Charge(ctx, 1) })
	untilOK(len(amounts), func(i int, _ error) error { return one.Charge(ctx, amounts[i-1]) })
	eachIndex(3, func(int) error { return one.Charge(ctx, 1) })
}
