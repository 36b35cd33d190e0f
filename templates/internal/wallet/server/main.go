// Server serves one wallet until it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/templates/internal/wallet"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := serve(ctx, *addr); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}

	// A ledger in memory serves one process. Use runtime/ledger/sqlite to survive
	// restarts, and runtime/ledger/postgres for replicas.
	dispatcher := wallet.NewWalletDispatcher(&wallet.Account{}, ledger.NewMemory())
	mux := http.NewServeMux()
	mux.Handle(dispatcher.Path(), dispatcher)

	server := &http.Server{Handler: mux, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	stopped := make(chan error, 1)
	context.AfterFunc(ctx, func() {
		// Running calls finish, and new ones are told to try again.
		grace, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		stopped <- errors.Join(dispatcher.Shutdown(grace), server.Shutdown(grace))
	})
	log.Printf("serving http://%s%s", listener.Addr(), dispatcher.Path())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return <-stopped
}
