package cart_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/examples/cart"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
)

// connect returns a stub of impl whose first attempts meet the given faults.
func connect(impl cart.Cart, faults ...dotest.Fault) cart.Cart {
	link := dotest.NewLink(func() *do.Dispatcher { return cart.NewCartDispatcher(impl, ledger.NewMemory()) })
	link.Inject(faults...)
	return cart.NewCartClient(link.Transport(), do.MaxRetries(1), do.Backoff(time.Millisecond, time.Millisecond))
}

func Example_handleEachKindOfError() {
	ctx := context.Background()
	add := func(c cart.Cart, qty int) {
		total, err := c.Add(ctx, "tea", qty)
		switch {
		case err == nil:
			fmt.Println("added; the cart holds", total)
		case errors.Is(err, do.ErrNotRun):
			fmt.Println("nothing was added; a new call is safe")
		case errors.Is(err, do.ErrOutcomeUnknown):
			fmt.Println("it may have been added; check before you add again")
		case errors.Is(err, cart.ErrOutOfStock):
			fmt.Println("the method ran, and returned a declared error")
		default:
			fmt.Println("the method ran, and returned:", err)
		}
	}

	add(connect(new(cart.Basket)), 1)
	add(connect(new(cart.Basket), dotest.Refuse, dotest.Refuse), 1)
	add(connect(new(cart.Basket), dotest.LoseReply), 1)
	add(connect(new(cart.Basket)), 1000)
	add(connect(new(cart.Basket)), -1)
	// Output:
	// added; the cart holds 1
	// nothing was added; a new call is safe
	// it may have been added; check before you add again
	// the method ran, and returned a declared error
	// the method ran, and returned: a cart cannot hold -1 of "tea"
}

func Example_recoverFromAnUnknownOutcome() {
	c := connect(new(cart.Basket), dotest.LoseReply, dotest.LoseReply)
	ctx, order := context.Background(), cart.Order{Card: "4242"}

	ctx = do.WithKey(ctx, "order-1041")
	receipt, err := c.Checkout(ctx, order)
	if errors.Is(err, do.ErrOutcomeUnknown) {
		// Now or after a restart: the same key and arguments get the first outcome.
		receipt, err = c.Checkout(ctx, order)
	}

	fmt.Println(receipt.Number, err)
	// Output: 1 <nil>
}

func Example_inspectAFailure() {
	c := connect(new(cart.Basket), dotest.Refuse, dotest.Refuse)
	_, err := c.Add(context.Background(), "tea", 1)

	if failure, ok := errors.AsType[*do.Error](err); ok {
		fmt.Println(failure.InDoubt, failure.Attempts, failure.GaveUp)
	}
	// Output: false 2 retries
}

// A busyBasket turns away its first checkout.
type busyBasket struct {
	cart.Basket
	busy bool
}

func (b *busyBasket) Checkout(ctx context.Context, order cart.Order) (cart.Receipt, error) {
	if b.busy {
		b.busy = false
		return cart.Receipt{}, do.TryAgain(errors.New("the till is busy"), 10*time.Millisecond)
	}
	return b.Basket.Checkout(ctx, order)
}

func Example_askForARetry() {
	receipt, err := connect(&busyBasket{busy: true}).Checkout(context.Background(), cart.Order{})
	fmt.Println(receipt.Number, err)
	// Output: 1 <nil>
}
