package bank

import (
	"context"
	"errors"

	"github.com/dogen/dogen/runtime/do"
)

var ErrBusy = errors.New("busy")

type LimitError struct{}

func (*LimitError) Error() string { return "limit" }

type Order struct {
	ID, Note string
	Attempt  int
}

//do:retry
type Bank interface {
	Charge(ctx context.Context, amount int) error
	List(ctx context.Context, cursor string) (next string, err error)

	//do:retryable
	Balance(ctx context.Context, account string) (int, error)

	//do:key in.ID
	Pay(ctx context.Context, in Order) error

	//do:retry maxRetries=1 replay=result
	Refund(ctx context.Context, amount int) error
}

// BankClient and BankNamespace stand in for generated code.
type BankClient struct{}

func NewBankClient(...do.ClientOption) *BankClient               { return nil }
func (*BankClient) Charge(context.Context, int) error            { return nil }
func (*BankClient) Balance(context.Context, string) (int, error) { return 0, nil }

type BankNamespace struct{}

func (*BankNamespace) GetByName(string) *BankClient { return nil }

type Shop interface {
	//do:retryable
	Buy(ctx context.Context, in Order) error
	Once(ctx context.Context) error
}

//do:transactional
type Books interface {
	Post(ctx context.Context, entry string) error
}

//do:retryable
type Store[T any] interface {
	Put(ctx context.Context, value T) error
}

//do:retry maxRetries=2
type Names = Plain[string]

// Plain has no directive.
type Plain[T any] interface {
	Add(ctx context.Context, value T) error
}

// NewStoreClient stands in for generated code.
func NewStoreClient[T any]() Store[T] { return nil }
