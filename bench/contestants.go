package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/dogen/dogen/bench/shop"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/socket"
)

// A workload is one kind of call.
type workload int

const (
	small workload = iota
	order
	large
	workloads
)

func (w workload) String() string {
	return [...]string{"A small call", "An order of ten lines", "64 KiB each way"}[w]
}

// What is sent, and what must come back.
const (
	sku, qty  = "tea", 2
	wantTotal = 5
	wantCents = 5500
)

var (
	sampleOrder = shop.NewOrder()
	sampleText  = strings.Repeat("Safe to retry \u00e9", 4096)
)

// A contestant is a client, connected over loopback to a server in this process.
type contestant struct {
	name  string
	calls [workloads]func(context.Context) error
	stop  func()
}

// The names by which tables refer to contestants.
const (
	nameSocket      = "dogen, socket"
	nameHTTP        = "dogen, HTTP"
	nameGRPC        = "grpc-go"
	nameIntercepted = "grpc-go, dogrpc"
	nameConnect     = "connect-go"
	nameBare        = "net/http, JSON"
)

func allContestants(store ledger.Ledger) []contestant {
	return []contestant{rawTCP(), netRPC(), dogen(nameSocket, store, overSocket), grpcGo(), grpcWithDogen(store), dogen(nameHTTP, store, overHTTP), bareHTTP(), connectGo()}
}

func overSocket(url string) *do.Transport { return socket.NewTransport(url) }
func overHTTP(url string) *do.Transport   { return do.HTTP(url) }

// dogen has every setting at its default.
func dogen(name string, store ledger.Ledger, connect func(url string) *do.Transport) contestant {
	d := shop.NewShopDispatcher(shop.Impl{}, store)
	mux := http.NewServeMux()
	if name == nameHTTP {
		mux.Handle(d.Path(), d)
	} else {
		mux.Handle(d.Path(), socket.NewHandler(d))
	}
	url, stop := serveHTTP(mux)
	transport := connect(url)
	return ofShop(name, shop.NewShopClient(transport), func() { check(transport.Close()); stop() })
}

func ofShop(name string, c shop.Shop, stop func()) contestant {
	return contestant{name: name, stop: stop, calls: [...]func(context.Context) error{
		small: func(ctx context.Context) error {
			total, err := c.Add(ctx, sku, qty)
			return verify(total, wantTotal, err)
		},
		order: func(ctx context.Context) error {
			receipt, err := c.Checkout(ctx, sampleOrder)
			return verify(receipt.Cents, wantCents, err)
		},
		large: func(ctx context.Context) error {
			text, err := c.Echo(ctx, sampleText)
			return verify(text, sampleText, err)
		},
	}}
}

func verify[T comparable](got, want T, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("got %.40v, want %.40v", got, want)
	}
	return err
}

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func serveHTTP(h http.Handler) (url string, stop func()) {
	l, server := listen(), &http.Server{Handler: h}
	go func() { _ = server.Serve(l) }() // a failure shows in the calls
	return "http://" + l.Addr().String(), func() { check(server.Close()) }
}
