package libraries

import (
	"context"
	"errors"

	"example.com/bank"
	retry3 "github.com/avast/retry-go/v3"
	"github.com/avast/retry-go/v4"
	retry5 "github.com/avast/retry-go/v5"
	backoff2 "github.com/cenkalti/backoff"
	"github.com/cenkalti/backoff/v4"
	backoff5 "github.com/cenkalti/backoff/v5"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/dogen/dogen/runtime/do"
)

var (
	ctx context.Context
	b   bank.Bank
)

func charge() error         { return b.Charge(ctx, 1) }
func balance() (int, error) { return b.Balance(ctx, "ann") }

func cenkalti() {
	policy := backoff.WithContext(backoff.WithMaxRetries(backoff.NewExponentialBackOff(), 2), ctx)
	backoff.Retry(func() error {
		return b.Charge(ctx, 1) // want `^backoff.Retry retries bank.Bank.Charge: up to 15 sends .*may run it again`
	}, policy)
	backoff.RetryWithData(balance, backoff.NewExponentialBackOff()) // want `no limit on the turns`
	backoff2.Retry(charge, backoff2.WithMaxRetries(nil, 0))         // want `no limit on the turns`
	backoff5.Retry(ctx, balance, backoff5.WithMaxTries(2))          // want `up to 10 sends`
	backoff5.Retry(ctx, balance)                                    // want `no limit on the turns`
	withBackoff(charge)                                             // want `^libraries.withBackoff retries .* up to 25 sends`
	backoff.Retry(func() error {
		err := b.Charge(ctx, 1) // want `attempts\); leave retries`
		if errors.Is(err, do.ErrOutcomeUnknown) {
			return backoff.Permanent(err)
		}
		return err
	}, policy)

	backoff.Retry(charge, backoff.WithMaxRetries(nil, 0))
	backoff.Retry(func() error { return errors.New("no stub") }, policy)
	backoff.Retry(func() error { // polling
		if n, err := b.Balance(ctx, "ann"); err != nil {
			return backoff.Permanent(err)
		} else if n == 0 {
			return errors.New("not yet")
		}
		return nil
	}, policy)
	shared := do.ShareRetries(ctx)
	backoff5.Retry(shared, func() (int, error) { return b.Balance(shared, "ann") })
}

func withBackoff(fn func() error) error { return backoff.Retry(fn, backoff.WithMaxRetries(nil, 4)) }

func avast(more ...retry.Option) {
	retry.Do(charge)                               // want `^retry.Do retries .* up to 50 sends`
	retry.Do(charge, retry.Attempts(3))            // want `up to 15 sends`
	retry.Do(charge, retry.Attempts(0))            // want `no limit on the turns`
	retry.Do(charge, more...)                      // want `no limit on the turns`
	retry5.New().Do(charge)                        // want `up to 50 sends`
	retry5.New(retry5.UntilSucceeded()).Do(charge) // want `no limit on the turns`
	options := []retry5.Option{retry5.Attempts(2)}
	retrier := retry5.New(options...)
	retrier.Do(charge) // want `up to 10 sends`

	retry3.Do(charge, retry3.Attempts(0))
	retry.Do(charge, retry.Attempts(1))
	retry.Do(func() error { return retry.Unrecoverable(charge()) })
	retry.Do(charge, retry.RetryIf(func(err error) bool { return errors.Is(err, bank.ErrBusy) }))
}

func failsafeGo(given retrypolicy.RetryPolicy[any], unknown failsafe.Executor[any]) {
	twice := retrypolicy.NewBuilder[any]().WithMaxRetries(1).Build()
	breaker := circuitbreaker.NewWithDefaults[any]()
	failsafe.Run(charge, retrypolicy.NewWithDefaults[any]())                                        // want `^failsafe.Run retries .* up to 15 sends`
	failsafe.With[any](breaker, twice).Run(charge)                                                  // want `up to 10 sends`
	failsafe.With[any](twice).Compose(twice).Run(charge)                                            // want `up to 20 sends`
	failsafe.With(retrypolicy.NewBuilder[int]().WithMaxAttempts(4).Build()).Get(balance)            // want `up to 20 sends`
	failsafe.Run(charge, retrypolicy.NewBuilder[any]().WithMaxRetries(-1).Build())                  // want `no limit on the turns`
	failsafe.Run(charge, given)                                                                     // want `no limit on the turns`
	failsafe.Run(charge, hedgepolicy.NewWithDelay[any](1))                                          // want `up to 10 sends`
	failsafe.Run(charge, retrypolicy.NewBuilder[any]().AbortOnErrors(do.ErrOutcomeUnknown).Build()) // want `attempts\); leave`

	failsafe.With[any](breaker).Run(charge)
	failsafe.Run(charge, retrypolicy.NewBuilder[any]().HandleErrors(bank.ErrBusy).Build())
	unknown.Run(charge)
	failsafe.With(retrypolicy.NewWithDefaults[int]()).WithContext(do.ShareRetries(ctx)).GetWithExecution(
		func(e failsafe.Execution[int]) (int, error) { return b.Balance(e.Context(), "ann") })
}
