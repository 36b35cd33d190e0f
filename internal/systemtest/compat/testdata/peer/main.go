// Command peer is a user's program that is both a server and a client. The tests
// generate and build it twice, with the release and with today's code, so it may
// use only what the release has.
//
//	peer LEDGER TEST_URL
//
// It prints its URL once it listens, and exits when its standard input closes.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
	"github.com/dogen/dogen/runtime/socket"
)

func main() {
	store, err := openLedger(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	impl := service{testURL: os.Args[2]}
	methods := NewServiceDispatcher(impl, store)
	objects := NewObjectObjects(func(context.Context, string) (Object, error) { return impl, nil }, store)

	http.Handle(methods.Path(), methods)
	http.Handle(objects.Path(), objects)
	http.Handle("/socket/", socket.NewHandler(methods, objects))
	http.Handle("/Middleware", do.Middleware(store)(impl))
	http.Handle("/MiddlewareStored", do.Middleware(store, do.ReplayResult())(impl))
	http.HandleFunc("/call", serveCall)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	go func() { log.Fatal(http.Serve(listener, nil)) }()
	io.Copy(io.Discard, os.Stdin)
}

func openLedger(source string) (ledger.Ledger, error) {
	if strings.HasPrefix(source, "postgres://") {
		return postgres.Open(context.Background(), source)
	}
	return sqlite.Open(context.Background(), source)
}
