package main

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

func Example_serveOnPostgreSQL() {
	ctx, mux := context.Background(), http.NewServeMux()

	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	impl := bank{db: store.DB()}
	d := NewPaymentsDispatcher(impl, store, do.WithCaller(impl.identify))
	mux.Handle(d.Path(), d)
}
