package cart_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/dogen/dogen/examples/cart"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
)

func Example() {
	ctx, impl, mux := context.Background(), new(cart.Basket), http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()

	d := cart.NewCartDispatcher(impl, ledger.NewMemory())
	mux.Handle(d.Path(), d)

	var c cart.Cart = cart.NewCartClient(do.HTTP(server.URL), do.MaxRetries(2))
	_, err := c.Add(ctx, "tea", 1000)
	switch {
	case errors.Is(err, do.ErrNotRun):
		fmt.Println("certainly did not run")
	case errors.Is(err, do.ErrOutcomeUnknown):
		fmt.Println("may have run")
	case errors.Is(err, cart.ErrOutOfStock):
		fmt.Println("the method's own error")
	}
	// Output: the method's own error
}

func TestCheckoutSurvivesALostReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		basket := new(cart.Basket)
		link := dotest.NewLink(func() *do.Dispatcher {
			return cart.NewCartDispatcher(basket, ledger.NewMemory())
		})
		link.Inject(dotest.DropRequest, dotest.LoseReply)

		receipt, err := cart.NewCartClient(link.Transport()).Checkout(t.Context(), cart.Order{Card: "4242"})
		if err != nil || receipt.Number != 1 || link.Sends() != 3 {
			t.Errorf("got %v, %v after %d sends", receipt, err, link.Sends())
		}
	})
}
