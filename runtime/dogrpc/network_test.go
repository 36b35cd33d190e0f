package dogrpc_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/dogen/dogen/examples/grpc/bankpb"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dogrpc"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
)

var lossyCalls = flag.Int("calls", 300, "how many calls to make over the lossy link")

func serveOnLoopback(t *testing.T, server *grpc.Server) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }() // a failure shows in the calls
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// A tally counts the runs of each call, whose number is in its cents.
type tally struct {
	bankpb.UnimplementedBankServer
	runs []atomic.Int32
}

func (b *tally) Deposit(_ context.Context, r *bankpb.DepositRequest) (*bankpb.Account, error) {
	b.runs[r.GetCents()].Add(1)
	return &bankpb.Account{Cents: r.GetCents()}, nil
}

// A lossyLink is an HTTP/2 proxy that sends each request to any replica. It resets the
// stream of 30% of the requests, and of 30% of the replies.
type lossyLink struct {
	replicas                  []string
	transport                 *http.Transport
	mu                        sync.Mutex
	random                    *rand.Rand
	sent, requests, responses atomic.Int64 // in all, and lost
}

func (l *lossyLink) draw(n int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.random.IntN(n)
}

func (l *lossyLink) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.sent.Add(1); l.draw(100) < 30 {
		l.requests.Add(1)
		return nil, errors.New("lost")
	}
	response, err := l.transport.RoundTrip(r)
	if err == nil && l.draw(100) < 30 {
		l.responses.Add(1)
		response.Body.Close()
		return nil, errors.New("lost")
	}
	return response, err
}

func (l *lossyLink) serve(t *testing.T) string {
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	l.transport = &http.Transport{Protocols: &h2c}
	t.Cleanup(l.transport.CloseIdleConnections)
	server := &http.Server{Protocols: &h2c, Handler: &httputil.ReverseProxy{
		Transport: l,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", l.replicas[l.draw(len(l.replicas))]
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			if l.draw(2) == 0 {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(http.StatusBadGateway)
		},
	}}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }() // a failure shows in the calls
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

func TestNoMethodRunsTwiceOverALossyLink(t *testing.T) {
	ctx, dsn := t.Context(), testserver.SharedPostgres(t).NewDatabase(t)
	impl, link := &tally{runs: make([]atomic.Int32, *lossyCalls)}, &lossyLink{random: rand.New(rand.NewPCG(1, 2))}
	for range 3 {
		store := must(postgres.Open(ctx, dsn))
		t.Cleanup(func() { store.Close() })
		link.replicas = append(link.replicas, serveOnLoopback(t, newServer(impl, dogrpc.UnaryServerInterceptor(store))))
	}
	c := newClient(dial(t, link.serve(t), intercepted(dogrpc.Deduplicating(), do.NoRetryBudget(), do.Timeout(time.Minute))))

	var next, unknown, fenced atomic.Int64
	ran := make([]bool, *lossyCalls) // as the caller was told
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() {
			for n := next.Add(1) - 1; n < int64(*lossyCalls); n = next.Add(1) - 1 {
				request := &bankpb.DepositRequest{Cents: n}
				if n%2 == 1 {
					request.RequestId = strconv.FormatInt(n, 10)
				}
				got := resultOf(c.Deposit(ctx, request))
				if errors.Is(got.err, do.ErrOutcomeUnknown) {
					unknown.Add(1)
				}
				for settles := 0; errors.Is(got.err, do.ErrOutcomeUnknown) && settles < 20; settles++ {
					got = c.settle(ctx, do.TicketOf(got.err))
				}
				if ran[n] = got.err == nil; errors.Is(got.err, do.ErrNotRun) {
					fenced.Add(1)
				} else if got.err != nil || got.run != n {
					t.Errorf("call %d got %d, %v", n, got.run, got.err)
				}
			}
		})
	}
	callers.Wait()
	for n := range ran {
		if runs := impl.runs[n].Load(); runs > 1 || (runs == 1) != ran[n] {
			t.Errorf("call %d ran %d times, and its caller was told that it ran: %t", n, runs, ran[n])
		}
	}
	if link.requests.Load() == 0 || link.responses.Load() == 0 {
		t.Error("the link lost nothing")
	}
	t.Logf("%d calls: %d sends, %d requests and %d replies lost; %d calls settled, %d of them as not run",
		*lossyCalls, link.sent.Load(), link.requests.Load(), link.responses.Load(), unknown.Load(), fenced.Load())
}

func TestGrpcurlSendsOneRequestIDTwice(t *testing.T) {
	grpcurl, impl := testserver.Program(t, "grpcurl"), new(bank)
	addr := serveOnLoopback(t, newServer(impl, dogrpc.UnaryServerInterceptor(ledger.NewMemory())))
	for _, request := range []string{`{"request_id": "id", "account": "ann", "cents": 5}`, `{"cents": 5, "account": "ann", "requestId": "id"}`} {
		out, err := exec.CommandContext(t.Context(), grpcurl, "-plaintext", "-d", request, addr, "bank.Bank/Deposit").CombinedOutput()
		if err != nil || !bytes.Contains(out, []byte(`"cents": "1"`)) {
			t.Errorf("grpcurl printed %s, %v", out, err)
		}
	}
	if impl.runs.Load() != 1 {
		t.Errorf("%d runs", impl.runs.Load())
	}
}
