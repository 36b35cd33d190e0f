package ledger_test

import (
	"context"
	"fmt"
	"time"

	"github.com/dogen/dogen/examples/cart"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

func ExampleNewMemory() {
	store := ledger.NewMemory(ledger.MaxBytes(16<<20), ledger.Retention(time.Minute, time.Hour))
	c := cart.NewCartClient(do.InProcess(cart.NewCartDispatcher(new(cart.Basket), store)))

	ctx := do.WithKey(context.Background(), "click-1")
	fmt.Println(c.Add(ctx, "tea", 1))
	fmt.Println(c.Add(ctx, "tea", 1))
	// Output:
	// 1 <nil>
	// 0 cart.Cart.Add: outcome unknown: replay rejected
}
