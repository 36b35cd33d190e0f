package cart

import (
	"context"
	"fmt"
	"sync"
)

// stock is how many the shop has of each item.
const stock = 100

// A Basket is a [Cart] in memory. It knows nothing of retries.
type Basket struct {
	mu       sync.Mutex
	items    map[string]int
	receipts int
}

// Add puts qty more of an item into the cart, and returns how many it holds.
func (b *Basket) Add(_ context.Context, sku string, qty int) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.set(sku, b.items[sku]+qty)
	return b.items[sku], err
}

// SetQuantity makes the cart hold qty of an item.
func (b *Basket) SetQuantity(_ context.Context, sku string, qty int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.set(sku, qty)
}

func (b *Basket) set(sku string, qty int) error {
	switch {
	case qty < 0:
		return fmt.Errorf("a cart cannot hold %d of %q", qty, sku)
	case qty > stock:
		return fmt.Errorf("%d of %q: %w", qty, sku, ErrOutOfStock)
	case b.items == nil:
		b.items = map[string]int{}
	}
	b.items[sku] = qty
	return nil
}

// Checkout buys what the cart holds, and empties it.
func (b *Basket) Checkout(context.Context, Order) (Receipt, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.receipts++
	receipt := Receipt{Number: b.receipts, Items: b.items}
	b.items = nil
	return receipt, nil
}
