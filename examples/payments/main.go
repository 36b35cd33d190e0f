// Payments serves transfers between accounts. Each one commits together with its
// record in the ledger, so no retry, crash or second replica can repeat it.
//
//	go run ./examples/payments                  # on SQLite
//	go run ./examples/payments -postgres DSN    # on PostgreSQL, as often as you like with other -addr
//
// Send this twice. The money moves once, and both replies are the same:
//
//	curl -i http://127.0.0.1:8080/payments.Payments/Transfer \
//		-H 'Authorization: Bearer ann-demo' \
//		--json '{"order":{"id":"rent","to":"bob","cents":2500}}'
//
// Deposit charges a card. Unless -processor names a card processor, the program
// serves a mock one itself.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	var db database
	flag.StringVar(&db.path, "db", filepath.Join(os.TempDir(), "dogen-payments.db"), "the SQLite file")
	flag.StringVar(&db.dsn, "postgres", "", "use the PostgreSQL database with this `DSN` instead")
	processorURL := flag.String("processor", "", "the card processor's `URL` (default: a mock in this process)")
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatal("usage: payments [-addr host:port] [-db file | -postgres DSN] [-processor URL]")
	}
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	log.Printf("listening on http://%s", listener.Addr())
	if err := serve(interrupted, listener, db, *processorURL); err != nil {
		log.Fatal(err)
	}
}

// A database is PostgreSQL if it has a DSN, and otherwise an SQLite file.
type database struct{ path, dsn string }

type store interface {
	ledger.Transactor
	io.Closer
	DB() *sql.DB
}

// open returns the ledger, and the SQL that makes the bank's tables beside it.
func (d database) open(ctx context.Context) (_ store, setUp string, err error) {
	if d.dsn == "" {
		s, err := sqlite.Open(ctx, d.path)
		return s, schema, err
	}
	s, err := postgres.Open(ctx, d.dsn)
	// Without the lock, replicas that start together race to create the table.
	return s, "SELECT pg_advisory_xact_lock(hashtext('accounts')); " + schema, err
}

// serve serves until ctx ends, and then lets running transfers finish.
func serve(ctx context.Context, listener net.Listener, db database, processorURL string) (err error) {
	defer listener.Close()
	mux := http.NewServeMux()
	if processorURL == "" {
		processorURL = "http://" + listener.Addr().String() + "/mock"
		mux.Handle("POST /mock/charges", mockProcessor(func(c charge) { log.Printf("the mock processor charged %d cents", c.Cents) }))
	}
	u, err := url.Parse(processorURL)
	if err != nil || u.Host == "" {
		return errors.New("-processor takes a URL, such as http://127.0.0.1:9090")
	}
	connections := http.DefaultTransport.(*http.Transport).Clone()
	defer connections.CloseIdleConnections()

	s, setUp, err := db.open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if _, err := s.DB().ExecContext(ctx, setUp); err != nil {
		return err
	}
	b := bank{s.DB(), newProcessor(u, connections)}
	if err := b.openDemoAccounts(ctx); err != nil {
		return err
	}

	d := NewPaymentsDispatcher(b, s, do.WithCaller(b.identify), do.HideErrors())
	mux.Handle(d.Path(), d)
	server := &http.Server{Handler: mux, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	return errors.Join(err, d.Shutdown(grace), server.Shutdown(grace))
}
