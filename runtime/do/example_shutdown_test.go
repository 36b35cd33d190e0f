package do_test

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/dogen/dogen/examples/cart"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

func ExampleReadyHandler() {
	store, mux := ledger.NewMemory(), http.NewServeMux() // replicas would share a database

	d := cart.NewCartDispatcher(new(cart.Basket), store, do.ShutdownDelay(10*time.Second))
	mux.Handle(d.Path(), d)
	mux.Handle("GET /ready", do.ReadyHandler(d))

	fmt.Println(d.Ready())
	// Output: true
}

func ExampleNewDeduplicator() {
	store, mux, orders := ledger.NewMemory(), http.NewServeMux(), http.NotFoundHandler()

	d := do.NewDeduplicator(store, do.ReplayResult())
	mux.Handle("POST /orders", d.Wrap(orders))
	mux.Handle("GET /ready", do.ReadyHandler(d))

	fmt.Println(d.Shutdown(context.Background()), d.Ready())
	// Output: <nil> false
}
