package flow_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
)

type shop struct{ bank Bank }

//do:orchestrator
func (s shop) Checkout(ctx context.Context, account string) (string, error) {
	receipt, err := s.bank.Charge(ctx, account)
	if err != nil {
		return "", err
	}
	if err := flow.Sleep(ctx, 10*time.Millisecond); err != nil {
		return "", err
	}
	return receipt, s.bank.Mail(ctx, flow.NewID(ctx))
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "flow")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	dispatcher := NewBankDispatcher(new(bank), ledger.NewMemory())
	defer dispatcher.Shutdown(ctx) //nolint:errcheck // nothing is running by then
	s := shop{bank: NewBankClient(do.InProcess(dispatcher))}

	engine, err := flow.OpenSQLite(ctx, filepath.Join(dir, "runs.db"), flow.Sentinel("bank.ErrDeclined", ErrDeclined))
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()
	checkout := flow.Register(engine, "checkout", s.Checkout)
	if err := engine.Launch(); err != nil {
		log.Fatal(err)
	}

	if err := checkout.Start(ctx, "order-17", "ada"); err != nil {
		log.Fatal(err)
	}
	receipt, err := checkout.Await(ctx, "order-17")
	fmt.Println(receipt, errors.Is(err, ErrDeclined))

	history, err := engine.History(ctx, "order-17")
	if err != nil {
		log.Fatal(err)
	}
	for _, entry := range history {
		fmt.Println(entry.Step, entry.Name)
	}
	// Output:
	// receipt ada false
	// 1 test.Bank.Charge
	// 2 flow.Sleep
	// 3 test.Bank.Mail
}

// Outside a run nothing is recorded, which is how a unit test calls an orchestrator.
func ExampleAll() {
	ctx, s := context.Background(), shop{bank: new(bank)}

	receipts, err := flow.All(ctx,
		func(ctx context.Context) (string, error) { return s.bank.Charge(ctx, "ada") },
		func(ctx context.Context) (string, error) { return s.bank.Charge(ctx, "bob") },
	)
	fmt.Println(receipts, err)
	// Output: [receipt ada receipt bob] <nil>
}

// A step is added ahead of one that some runs have already taken.
func ExampleChanged() {
	s := shop{bank: new(bank)}
	checkout := func(ctx context.Context, account string) (string, error) {
		if flow.Changed(ctx, "mail-first") {
			if err := s.bank.Mail(ctx, flow.NewID(ctx)); err != nil {
				return "", err
			}
		}
		return s.bank.Charge(ctx, account)
	}
	fmt.Println(checkout(context.Background(), "ada"))
	// Output: receipt ada <nil>
}
