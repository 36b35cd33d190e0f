// Server serves one cart until it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dogen/dogen/examples/cart"
	"github.com/dogen/dogen/runtime/ledger"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	flag.Parse()
	if err := serve(*addr); err != nil {
		log.Fatal(err)
	}
}

func serve(addr string) error {
	mux := http.NewServeMux()
	d := cart.NewCartDispatcher(new(cart.Basket), ledger.NewMemory())
	mux.Handle(d.Path(), d)
	server := &http.Server{Addr: addr, Handler: mux, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}

	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	log.Printf("serving http://%s%s", addr, d.Path())
	select {
	case err := <-failed:
		return err
	case <-interrupted.Done():
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	return errors.Join(d.Shutdown(ctx), server.Shutdown(ctx))
}
