package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/rpc"

	"github.com/dogen/dogen/bench/shop"
)

// rawTCP is the floor for a connection per caller. It moves as many bytes as the
// JSON has, and encodes nothing.
func rawTCP() contestant {
	l := listen()
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go serveRaw(conn)
		}
	}()
	type line struct {
		net.Conn
		buf []byte
	}
	pool := make(chan line, manyCallers)
	for range manyCallers {
		pool <- line{must(net.Dial("tcp", l.Addr().String())), make([]byte, rawBuffer)}
	}
	exchange := func(request, reply int) func(context.Context) error {
		return func(context.Context) error {
			c := <-pool
			defer func() { pool <- c }()
			binary.BigEndian.PutUint32(c.buf, uint32(request))
			binary.BigEndian.PutUint32(c.buf[4:], uint32(reply))
			if _, err := c.Write(c.buf[:request]); err != nil {
				return err
			}
			_, err := io.ReadFull(c, c.buf[:reply])
			return err
		}
	}
	return contestant{
		name:  "raw TCP",
		calls: [...]func(context.Context) error{exchange(21, 12), exchange(len(must(json.Marshal(sampleOrder))), 52), exchange(len(sampleText), len(sampleText))},
		stop: func() {
			check(l.Close())
			for range manyCallers {
				check((<-pool).Close())
			}
		},
	}
}

const rawBuffer = 64 << 10

// serveRaw answers requests that begin with their own length and their reply's.
func serveRaw(conn net.Conn) {
	defer conn.Close()
	for buf := make([]byte, rawBuffer); ; {
		n, err := io.ReadAtLeast(conn, buf, 8)
		if err == nil {
			_, err = io.ReadFull(conn, buf[n:binary.BigEndian.Uint32(buf)])
		}
		if err == nil {
			_, err = conn.Write(buf[:binary.BigEndian.Uint32(buf[4:])])
		}
		if err != nil {
			return
		}
	}
}

// AddArgs is exported because net/rpc demands it.
type AddArgs struct {
	SKU string `json:"sku"`
	Qty int    `json:"qty"`
}

type rpcServer struct{ impl shop.Impl }

func (s rpcServer) Add(args AddArgs, total *int) (err error) {
	*total, err = s.impl.Add(context.Background(), args.SKU, args.Qty)
	return err
}

func (s rpcServer) Checkout(order shop.Order, receipt *shop.Receipt) (err error) {
	*receipt, err = s.impl.Checkout(context.Background(), order)
	return err
}

func (s rpcServer) Echo(text string, echo *string) (err error) {
	*echo, err = s.impl.Echo(context.Background(), text)
	return err
}

// netRPC is net/rpc with gob, on one connection.
func netRPC() contestant {
	l, server := listen(), rpc.NewServer()
	defer l.Close()
	check(server.RegisterName("Shop", rpcServer{}))
	client := must(rpc.Dial("tcp", l.Addr().String()))
	go server.ServeConn(must(l.Accept()))
	return ofShop("net/rpc", caller(func(_ context.Context, method string, args, reply any) error {
		return client.Call(method, args, reply)
	}), func() { check(client.Close()) })
}

// A caller is a client that takes a method's name.
type caller func(ctx context.Context, method string, args, reply any) error

func (call caller) Add(ctx context.Context, sku string, qty int) (total int, err error) {
	err = call(ctx, "Shop.Add", &AddArgs{sku, qty}, &total)
	return total, err
}

func (call caller) Checkout(ctx context.Context, order shop.Order) (receipt shop.Receipt, err error) {
	err = call(ctx, "Shop.Checkout", &order, &receipt)
	return receipt, err
}

func (call caller) Echo(ctx context.Context, text string) (echo string, err error) {
	err = call(ctx, "Shop.Echo", &text, &echo)
	return echo, err
}

// tunedClient keeps a connection for every caller, and asks for no compression.
// It speaks HTTP/1.1, which in net/http is faster than HTTP/2.
func tunedClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}}
}

// bareHTTP is net/http and encoding/json, with nothing else.
func bareHTTP() contestant {
	mux := http.NewServeMux()
	mux.Handle("POST /Shop.Add", jsonHandler(rpcServer{}.Add))
	mux.Handle("POST /Shop.Checkout", jsonHandler(rpcServer{}.Checkout))
	mux.Handle("POST /Shop.Echo", jsonHandler(rpcServer{}.Echo))
	url, stop := serveHTTP(mux)
	client := tunedClient()
	return ofShop(nameBare, caller(func(ctx context.Context, method string, args, reply any) error {
		body, err := json.Marshal(args)
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/"+method, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("status %d", response.StatusCode)
		}
		return readJSON(response.Body, reply)
	}), stop)
}

func jsonHandler[A, R any](method func(A, *R) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var args A
		var reply R
		err := readJSON(r.Body, &args)
		if err == nil {
			err = method(args, &reply)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(&reply) // a failure shows in the call
	}
}

// readJSON reads to the end, so that the connection is used again.
func readJSON(r io.Reader, v any) error {
	body, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, v)
}
