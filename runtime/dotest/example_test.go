package dotest_test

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

func ExampleLink() {
	basket := new(cart.Basket)
	link := dotest.NewLink(func() *do.Dispatcher { return cart.NewCartDispatcher(basket, ledger.NewMemory()) })
	c := cart.NewCartClient(link.Transport(), do.Backoff(time.Millisecond, time.Millisecond))

	link.Inject(dotest.LoseReply)
	_, err := c.Add(context.Background(), "tea", 1)
	fmt.Println(errors.Is(err, do.ErrOutcomeUnknown), err)
	fmt.Println(c.Add(context.Background(), "tea", 0))
	// Output:
	// true cart.Cart.Add: outcome unknown after 2 attempts: replay rejected (first attempt: dotest: the reply was lost)
	// 1 <nil>
}

func ExampleContext() {
	ctx := dotest.Context(context.Background(), "order-1041", "account-7")
	fmt.Println(do.Key(ctx), do.Caller(ctx))
	// Output: order-1041 account-7
}
