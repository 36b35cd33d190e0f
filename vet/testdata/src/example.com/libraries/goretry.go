package libraries

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/bank"
	"github.com/sethvargo/go-retry"
)

func mark(err error) error { return retry.RetryableError(err) }

func markedCharge(context.Context) error { return retry.RetryableError(charge()) }

func persist(fn retry.RetryFunc) error { return retry.Fibonacci(ctx, time.Second, fn) }

func sethvargo() {
	twice := retry.WithMaxRetries(2, retry.NewConstant(time.Second))
	retry.Do(ctx, twice, func(ctx context.Context) error {
		if err := b.Charge(ctx, 1); err != nil { // want `^retry.Do retries bank.Bank.Charge: up to 15 sends`
			return fmt.Errorf("charging: %w", retry.RetryableError(err))
		}
		return nil
	})
	retry.Do(ctx, twice, func(ctx context.Context) error { return mark(b.Charge(ctx, 1)) }) // want `up to 15 sends`
	retry.Do(ctx, twice, func(ctx context.Context) error { return markedCharge(ctx) })      // want `up to 15 sends`
	persist(markedCharge)                                                                   // want `no limit on the turns`

	// Only a marked error is retried.
	retry.Do(ctx, twice, func(ctx context.Context) error { return b.Charge(ctx, 1) })
	persist(func(ctx context.Context) error { return b.Charge(ctx, 1) })
	retry.Do(ctx, twice, func(ctx context.Context) error {
		err := b.Charge(ctx, 1)
		if errors.Is(err, bank.ErrBusy) {
			return retry.RetryableError(err)
		}
		return err
	})
}
