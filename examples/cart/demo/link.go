package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/dogen/dogen/examples/cart"
)

// A lossyLink cuts 15% of connections before the request is served, and 15% after.
// Its seed is fixed, so every caller meets the same faults.
type lossyLink struct {
	next http.Handler

	mu     sync.Mutex
	random *rand.Rand
	sends  int
	outage int // how many sends a cut lasts for, after the one that it hits
	down   int // how many of those are left
}

func newLossyLink(next http.Handler, outage int) *lossyLink {
	return &lossyLink{next: next, outage: outage, random: rand.New(rand.NewPCG(1, 1))}
}

func (l *lossyLink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	l.sends++
	luck := 0
	if l.down > 0 {
		l.down--
	} else if luck = l.random.IntN(100); luck < 30 {
		l.down = l.outage
	}
	l.mu.Unlock()
	switch {
	case luck < 15:
		panic(http.ErrAbortHandler)
	case luck < 30:
		l.next.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
	l.next.ServeHTTP(w, r)
}

// counted counts how often a cart runs each call.
type counted struct {
	cart.Cart

	mu   sync.Mutex
	runs map[string]int
}

func (c *counted) count(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs[id]++
}

func (c *counted) Add(ctx context.Context, sku string, qty int) (int, error) {
	c.count(sku)
	return c.Cart.Add(ctx, sku, qty)
}

func (c *counted) SetQuantity(ctx context.Context, sku string, qty int) error {
	c.count(sku)
	return c.Cart.SetQuantity(ctx, sku, qty)
}

func (c *counted) Checkout(ctx context.Context, order cart.Order) (cart.Receipt, error) {
	c.count(order.Card)
	return c.Cart.Checkout(ctx, order)
}
