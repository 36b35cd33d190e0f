package dogrpc_test

import (
	"context"

	"net"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/dogen/dogen/examples/grpc/bankpb"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dogrpc"
	"github.com/dogen/dogen/runtime/ledger"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testserver.Run(m)) }

const (
	depositName    = bankpb.Bank_Deposit_FullMethodName
	getAccountName = bankpb.Bank_GetAccount_FullMethodName
)

// A bank answers both its methods with the number of runs so far.
type bank struct {
	bankpb.UnimplementedBankServer
	runs atomic.Int64
	do   func(ctx context.Context, run int64) error // may be nil
}

func (b *bank) run(ctx context.Context) (*bankpb.Account, error) {
	run := b.runs.Add(1)
	if b.do != nil {
		if err := b.do(ctx, run); err != nil {
			return nil, err
		}
	}
	return &bankpb.Account{Cents: run}, nil
}

func (b *bank) Deposit(ctx context.Context, _ *bankpb.DepositRequest) (*bankpb.Account, error) {
	return b.run(ctx)
}

func (b *bank) GetAccount(ctx context.Context, _ *bankpb.GetAccountRequest) (*bankpb.Account, error) {
	return b.run(ctx)
}

func newServer(impl bankpb.BankServer, interceptors ...grpc.UnaryServerInterceptor) *grpc.Server {
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(interceptors...))
	bankpb.RegisterBankServer(server, impl)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	dogrpc.RegisterSettler(server)
	reflection.Register(server)
	return server
}

// A rig is a server on a network in memory, behind a proxy that can lose what passes.
type rig struct {
	bank
	t                         *testing.T
	listener                  *bufconn.Listener
	arrivals                  atomic.Int64
	loseRequests, loseReplies atomic.Int64
}

func newRig(t *testing.T, opts ...dogrpc.ServerOption) *rig {
	return newRigWith(t, dogrpc.UnaryServerInterceptor(ledger.NewMemory(), opts...))
}

func newRigWith(t *testing.T, interceptors ...grpc.UnaryServerInterceptor) *rig {
	r := &rig{t: t, listener: bufconn.Listen(1 << 16)}
	server := newServer(&r.bank, append([]grpc.UnaryServerInterceptor{r.proxy}, interceptors...)...)
	go func() { _ = server.Serve(r.listener) }() // a failure shows in the calls
	t.Cleanup(server.Stop)
	return r
}

// noTrailers keeps a lost reply's trailers from arriving.
type noTrailers struct{ grpc.ServerTransportStream }

func (noTrailers) SetTrailer(metadata.MD) error { return nil }

func (r *rig) proxy(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	switch r.arrivals.Add(1); {
	case r.loseRequests.Add(-1) >= 0:
	case r.loseReplies.Add(-1) >= 0:
		_, _ = handler(grpc.NewContextWithServerTransportStream(ctx, noTrailers{grpc.ServerTransportStreamFromContext(ctx)}), request)
	default:
		return handler(ctx, request)
	}
	return nil, status.Error(codes.Unavailable, "upstream reset")
}

func (r *rig) dial(opts ...grpc.DialOption) *grpc.ClientConn {
	return dial(r.t, "passthrough:///bank", append(opts, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return r.listener.DialContext(ctx) }))...)
}

// client returns a client with the interceptor.
func (r *rig) client(opts ...dogrpc.ClientOption) *client {
	return newClient(r.dial(intercepted(opts...)))
}

func intercepted(opts ...dogrpc.ClientOption) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(dogrpc.UnaryClientInterceptor(append([]dogrpc.ClientOption{do.Backoff(time.Millisecond, time.Millisecond)}, opts...)...))
}

func dial(t *testing.T, target string, opts ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient(target, append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

type client struct {
	bankpb.BankClient
	conn *grpc.ClientConn
}

func newClient(conn *grpc.ClientConn) *client { return &client{bankpb.NewBankClient(conn), conn} }

// A result is the run that answered a call, or the call's error.
type result struct {
	run int64
	err error
}

func resultOf(account *bankpb.Account, err error) result { return result{account.GetCents(), err} }

func (c *client) deposit(ctx context.Context, requestID string, opts ...grpc.CallOption) result {
	return resultOf(c.Deposit(ctx, &bankpb.DepositRequest{Account: "ann", Cents: 5, RequestId: requestID}, opts...))
}

func (c *client) get(ctx context.Context) result {
	return resultOf(c.GetAccount(ctx, &bankpb.GetAccountRequest{}))
}

func (c *client) settle(ctx context.Context, ticket do.Ticket) result {
	account := new(bankpb.Account)
	return resultOf(account, dogrpc.Settle(ctx, c.conn, depositName, ticket, account))
}

func (r result) wantRun(t *testing.T, run int64) {
	t.Helper()
	if r.err != nil || r.run != run {
		t.Fatalf("got run %d and the error %v; want run %d", r.run, r.err, run)
	}
}

// wantError checks the code and the class, which is nil for none, and returns the ticket.
func (r result) wantError(t *testing.T, code codes.Code, class error, causes ...error) do.Ticket {
	t.Helper()
	if status.Code(r.err) != code {
		t.Fatalf("got the code %v in %v; want %v", status.Code(r.err), r.err, code)
	}
	sendertest.WantClass(t, r.err, class, causes...)
	return do.TicketOf(r.err)
}

func (r *rig) want(arrivals, runs int64) {
	r.t.Helper()
	if r.arrivals.Load() != arrivals || r.runs.Load() != runs {
		r.t.Fatalf("%d arrivals and %d runs; want %d and %d", r.arrivals.Load(), r.runs.Load(), arrivals, runs)
	}
}
