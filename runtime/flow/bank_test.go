package flow_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dogen/dogen/runtime/do"
)

//go:generate go tool dogen

var ErrDeclined = errors.New("declined")

type LimitError struct{ Limit int64 }

func (e *LimitError) Error() string { return fmt.Sprint("over the limit of ", e.Limit) }

//do:name test.Bank
//do:retry replay=result maxRetries=1 backoff=1ms maxBackoff=1ms
type Bank interface {
	Charge(ctx context.Context, account string) (receipt string, err error)
	Refund(ctx context.Context, account string) error

	//do:key id
	Mail(ctx context.Context, id string) error

	//do:retry replay=reject
	Once(ctx context.Context) error

	//do:retryable
	//do:retry replay=reject
	Echo(ctx context.Context, value any) (any, error)
}

//do:name test.Books
//do:transactional
type Books interface {
	Post(ctx context.Context, entry string) (string, error)
}

// A bank notes its effects. Some accounts make Charge fail.
type bank struct {
	mu      sync.Mutex
	effects []string
}

func (b *bank) note(effect string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.effects = append(b.effects, effect)
}

func (b *bank) noted() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.effects)
}

func (b *bank) Charge(_ context.Context, account string) (string, error) {
	b.note("charge " + account)
	switch account {
	case "declined":
		return "", ErrDeclined
	case "limit":
		return "", fmt.Errorf("charging: %w", &LimitError{Limit: 1<<62 + 1})
	case "broken":
		return "", errors.New("disk on fire")
	case "unsure":
		return "", fmt.Errorf("the card network: %w", do.ErrOutcomeUnknown)
	case "panic":
		panic("in the bank")
	}
	return "receipt " + account, nil
}

func (b *bank) Refund(_ context.Context, account string) error {
	b.note("refund " + account)
	return nil
}

func (b *bank) Mail(_ context.Context, id string) error {
	b.note("mail " + id)
	return nil
}

func (b *bank) Once(context.Context) error {
	b.note("once")
	return nil
}

func (b *bank) Echo(_ context.Context, value any) (any, error) { return value, nil }
