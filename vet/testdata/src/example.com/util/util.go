package util

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"example.com/bank"
	"example.com/util/deep"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

func Retry(ctx context.Context, tries int, fn func(context.Context) error) (err error) {
	for i := 1; i <= tries; i++ {
		if err = fn(ctx); err == nil {
			return nil
		}
	}
	return fmt.Errorf("giving up: %w", err)
}

func Timed(fn func() error) error { return fn() }

func Charge(ctx context.Context, b bank.Bank, amount int) error {
	if err := b.Charge(ctx, amount); err != nil {
		return fmt.Errorf("charging: %w", err)
	}
	return nil
}

func ChargeAll(ctx context.Context, b bank.Bank, amounts []int) error {
	for _, amount := range amounts {
		if err := b.Charge(ctx, amount); err != nil {
			return err
		}
	}
	return nil
}

func Keyed(ctx context.Context, label string) context.Context {
	return do.WithKey(ctx, do.DeriveKey(ctx, label))
}

func Token() string { return rand.Text() }

func IsOpen() bool { return deep.Hour() < 17 }

func IsOpenAt(t time.Time) bool { return t.Hour() < 17 }

func Clock() deep.Clock { return deep.Clock{} }

var Now = time.Now

func Measure() func() {
	began := time.Now() //do:ignore it only feeds a metric
	return func() { _ = began }
}

func Local(ctx context.Context, fn func() error) error {
	_, err := flow.Step(ctx, "local", func(context.Context) (int, error) { return 0, fn() })
	return err
}

func Keys[M ~map[K]V, K comparable, V any](m M) (keys []K) {
	for k := range m {
		keys = append(keys, k)
	}
	return keys
}
