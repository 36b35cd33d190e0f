package do_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/dogen/dogen/examples/cart"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
)

func newDispatcher() *do.Dispatcher {
	return cart.NewCartDispatcher(new(cart.Basket), ledger.NewMemory())
}

func ExampleWithKey() {
	c := cart.NewCartClient(do.InProcess(newDispatcher()))

	ctx := do.WithKey(context.Background(), "order-1041")
	first, _ := c.Checkout(ctx, cart.Order{Card: "4242"})
	again, _ := c.Checkout(ctx, cart.Order{Card: "4242"}) // the first outcome again
	_, err := c.Checkout(ctx, cart.Order{Card: "1881"})   // do.ErrKeyReused

	fmt.Println(first.Number, again.Number)
	fmt.Println(err)
	// Output:
	// 1 1
	// cart.Cart.Checkout: not run: key reused: the key was already used with other arguments
}

func ExampleShareRetries() {
	link := dotest.NewLink(newDispatcher)
	for range 15 {
		link.Inject(dotest.Refuse)
	}
	c := cart.NewCartClient(link.Transport(), quick)

	ctx := do.ShareRetries(context.Background())
	for range 3 {
		if _, err := c.Add(ctx, "tea", 1); !errors.Is(err, do.ErrNotRun) {
			break
		}
	}
	fmt.Println(link.Sends(), "sends")
	// Output: 7 sends
}

func ExampleWithCaller() {
	accounts := map[string]string{"Bearer 8f3a": "account-7"}
	d := cart.NewCartDispatcher(new(cart.Basket), ledger.NewMemory(),
		do.WithCaller(func(_ context.Context, h http.Header) (string, error) {
			if account, ok := accounts[h.Get("Authorization")]; ok {
				return account, nil
			}
			return "", errors.New("unknown token")
		}),
		do.WithGuard(func(_ context.Context, r do.Request) error {
			if r.Method == "Checkout" && r.Caller != "account-1" {
				return errors.New("only the owner may pay")
			}
			return nil
		}))

	token := do.WithHeaders(func(_ context.Context, h http.Header) error {
		h.Set("Authorization", "Bearer 8f3a")
		return nil
	})
	c := cart.NewCartClient(do.InProcess(d, token))

	fmt.Println(c.Add(context.Background(), "tea", 1))
	_, err := c.Checkout(context.Background(), cart.Order{})
	fmt.Println(err)
	// Output:
	// 1 <nil>
	// cart.Cart.Checkout: not run: forbidden: only the owner may pay
}

func ExampleDeriveKey() {
	downstream := cart.NewCartClient(do.InProcess(newDispatcher()))
	method := func(ctx context.Context) (cart.Receipt, error) {
		return downstream.Checkout(do.WithKey(ctx, do.DeriveKey(ctx, "checkout")), cart.Order{})
	}

	// However often the method runs for one call, it checks out once.
	for _, key := range []string{"call-1", "call-1", "call-2"} {
		receipt, _ := method(dotest.Context(context.Background(), key, ""))
		fmt.Println(key, receipt.Number)
	}
	// Output:
	// call-1 1
	// call-1 1
	// call-2 2
}
