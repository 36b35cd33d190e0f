package main

import (
	"context"
	"net/http"
	"runtime"

	"connectrpc.com/connect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/dogen/dogen/bench/shoppb"
	"github.com/dogen/dogen/bench/shoppb/shoppbconnect"
	"github.com/dogen/dogen/runtime/dogrpc"
	"github.com/dogen/dogen/runtime/ledger"
)

// protoServer works on the generated messages themselves, as such a server would.
type protoServer struct{ shoppb.UnimplementedShopServer }

func (protoServer) Add(_ context.Context, r *shoppb.AddRequest) (*shoppb.AddReply, error) {
	return &shoppb.AddReply{Total: int64(len(r.Sku)) + r.Qty}, nil
}

func (protoServer) Checkout(_ context.Context, order *shoppb.Order) (*shoppb.Receipt, error) {
	receipt := &shoppb.Receipt{Order: order.Id}
	for _, line := range order.Lines {
		receipt.Cents += line.Qty * line.Cents
	}
	return receipt, nil
}

func (protoServer) Echo(_ context.Context, text *shoppb.Text) (*shoppb.Text, error) { return text, nil }

// A protoCall is a method of a generated client.
type protoCall[Request, Reply any] = func(context.Context, *Request) (*Reply, error)

func ofProto(name string, stop func(),
	add protoCall[shoppb.AddRequest, shoppb.AddReply], checkout protoCall[shoppb.Order, shoppb.Receipt], echo protoCall[shoppb.Text, shoppb.Text],
) contestant {
	sample := &shoppb.Order{Id: sampleOrder.ID, Customer: sampleOrder.Customer}
	for _, line := range sampleOrder.Lines {
		sample.Lines = append(sample.Lines, &shoppb.Line{Sku: line.SKU, Qty: line.Qty, Cents: line.Cents})
	}
	return contestant{name: name, stop: stop, calls: [...]func(context.Context) error{
		small: func(ctx context.Context) error {
			reply, err := add(ctx, &shoppb.AddRequest{Sku: sku, Qty: qty})
			return verify(reply.GetTotal(), wantTotal, err)
		},
		order: func(ctx context.Context) error {
			receipt, err := checkout(ctx, sample)
			return verify(receipt.GetCents(), wantCents, err)
		},
		large: func(ctx context.Context) error {
			reply, err := echo(ctx, &shoppb.Text{Text: sampleText})
			return verify(reply.GetText(), sampleText, err)
		},
	}}
}

// grpcRetries matches dogen's default policy.
const grpcRetries = `{"methodConfig": [{"name": [{"service": "shop.Shop"}], "retryPolicy": {
	"maxAttempts": 5, "initialBackoff": "0.5s", "maxBackoff": "2s", "backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`

// grpcGo is tuned past its defaults. Stream workers save growing a stack for each
// call, and fixed windows save the pings that estimate bandwidth.
func grpcGo() contestant { return overGRPC(nameGRPC, nil, nil) }

// grpcWithDogen is grpcGo with both interceptors, which store every reply.
func grpcWithDogen(store ledger.Ledger) contestant {
	return overGRPC(nameIntercepted, dogrpc.UnaryServerInterceptor(store), dogrpc.UnaryClientInterceptor(dogrpc.Deduplicating()))
}

func overGRPC(name string, serving grpc.UnaryServerInterceptor, calling grpc.UnaryClientInterceptor) contestant {
	const window, buffer = 16 << 20, 128 << 10
	l := listen()
	server := grpc.NewServer(grpc.UnaryInterceptor(serving),
		grpc.NumStreamWorkers(uint32(max(manyCallers, runtime.GOMAXPROCS(0)))),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.ReadBufferSize(buffer), grpc.WriteBufferSize(buffer))
	shoppb.RegisterShopServer(server, protoServer{})
	go func() { _ = server.Serve(l) }() // a failure shows in the calls
	conn := must(grpc.NewClient(l.Addr().String(), grpc.WithUnaryInterceptor(calling),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultServiceConfig(grpcRetries),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithReadBufferSize(buffer), grpc.WithWriteBufferSize(buffer)))
	c := shoppb.NewShopClient(conn)
	return ofProto(name, func() { check(conn.Close()); server.Stop() }, plain(c.Add), plain(c.Checkout), plain(c.Echo))
}

func plain[Request, Reply any](call func(context.Context, *Request, ...grpc.CallOption) (*Reply, error)) protoCall[Request, Reply] {
	return func(ctx context.Context, r *Request) (*Reply, error) { return call(ctx, r) }
}

// connectGo uses its own protocol with binary protobuf, and no gzip.
func connectGo() contestant {
	mux := http.NewServeMux()
	mux.Handle(shoppbconnect.NewShopHandler(protoServer{}, connect.WithCompression("gzip", nil, nil)))
	url, stop := serveHTTP(mux)
	c := shoppbconnect.NewShopClient(tunedClient(), url, connect.WithAcceptCompression("gzip", nil, nil))
	return ofProto(nameConnect, stop, c.Add, c.Checkout, c.Echo)
}
