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

// failOnce returns a transport to a basket, whose first attempt meets a fault.
func failOnce(fault dotest.Fault) *do.Transport {
	link := dotest.NewLink(func() *do.Dispatcher { return cart.NewCartDispatcher(new(cart.Basket), ledger.NewMemory()) })
	link.Inject(fault)
	return link.Transport()
}

func Example_settleAnUnknownOutcome() {
	ctx, order := context.Background(), cart.Order{Card: "4242"}
	for _, fault := range []dotest.Fault{dotest.LoseReply, dotest.DropRequest} {
		transport := failOnce(fault)
		c := cart.NewCartClient(transport, do.MaxRetries(0))

		receipt, err := c.Checkout(ctx, order)
		if errors.Is(err, do.ErrOutcomeUnknown) {
			ticket := do.TicketOf(err)
			receipt, err = cart.NewCartSettler(transport).Checkout(ctx, ticket)
			if errors.Is(err, do.ErrNotRun) {
				fmt.Println("the card was not charged, so charge it now")
				receipt, err = c.Checkout(do.Redo(ctx, ticket), order)
			}
		}

		fmt.Println(receipt.Number, err)
	}
	// Output:
	// 1 <nil>
	// the card was not charged, so charge it now
	// 1 <nil>
}

func Example_settleAfterACrash() {
	ctx, transport := context.Background(), failOnce(dotest.LoseReply)
	job := struct {
		OrderID string
		Began   time.Time
	}{"order-1041", time.Now()}
	_, _ = cart.NewCartClient(transport, do.MaxRetries(0)).Checkout(do.WithKey(ctx, job.OrderID), cart.Order{Card: "4242"})

	ticket := do.NewTicket(job.OrderID, job.Began)
	receipt, err := cart.NewCartSettler(transport).Checkout(ctx, ticket)

	fmt.Println(receipt.Number, err)
	// Output: 1 <nil>
}
