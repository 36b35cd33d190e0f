package do_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// A balancer is a client's transport that joins each new connection to the current
// replica, as a TCP load balancer does.
type balancer struct {
	*http.Transport
	url     string
	current atomic.Pointer[httptest.Server]
	dials   atomic.Int64
	deaf    atomic.Int64 // what is written to the connections up to this one is lost
}

func (b *balancer) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, b.current.Load().Listener.Addr().String())
	if err != nil {
		return nil, err
	}
	return &balancedConn{conn, b, b.dials.Add(1)}, nil
}

type balancedConn struct {
	net.Conn
	balancer *balancer
	number   int64
}

func (c *balancedConn) Write(p []byte) (int, error) {
	if c.number <= c.balancer.deaf.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func serveH2C(t *testing.T, h http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(h)
	server.Config.Protocols = h2c().Protocols
	server.Start()
	server.Client().Transport.(*http.Transport).Protocols = h2c().Protocols
	t.Cleanup(server.Close)
	return server
}

// A fleet is two replicas behind a balancer. The client has eight idle connections to
// the first, or one over HTTP/2, and a slow call running on it.
type fleet struct {
	*balancer
	call       func(ctx context.Context, n int) error
	shutdown   func(context.Context) error // of the first
	broken     atomic.Bool                 // the first has lost its ledger
	arrivals   atomic.Int64                // at the first
	finishSlow func() error
}

const (
	slowCall = iota + 1
	warmingCall
)

type brokenLedger struct {
	ledger.Ledger
	broken *atomic.Bool
}

func (l brokenLedger) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	if l.broken.Load() {
		return ledger.Record{}, errBroken
	}
	return l.Ledger.Claim(ctx, c)
}

// onFleets runs a test for each protocol, with a stub and with a RoundTripper. Both
// may retry only once.
func onFleets(t *testing.T, test func(*testing.T, *fleet)) {
	for name, start := range map[string]func(*testing.T, http.Handler) *httptest.Server{"HTTP/1.1": serve, "HTTP/2": serveHTTP2, "h2c": serveH2C} {
		for _, front := range []string{"stub", "RoundTripper"} {
			t.Run(name+" "+front, func(t *testing.T) { test(t, newFleet(t, start, front == "stub")) })
		}
	}
}

func newFleet(t *testing.T, start func(*testing.T, http.Handler) *httptest.Server, stub bool) *fleet {
	f, store := &fleet{balancer: new(balancer)}, ledger.NewMemory()
	running, slow := make(chan struct{}), make(chan error, 1)
	released, release := context.WithCancel(t.Context())
	var warm, warmed sync.WaitGroup
	warm.Add(8)
	impl := &probe.Impl{Do: func(_ context.Context, n int) (int, error) {
		switch n {
		case slowCall:
			close(running)
			<-released.Done()
		case warmingCall:
			warm.Done()
			warm.Wait()
		}
		return n, nil
	}}
	replica := func(l ledger.Ledger) (http.Handler, func(context.Context) error) {
		if stub {
			d := probe.NewProbeDispatcher(impl, l, quiet)
			return d, d.Shutdown
		}
		d := do.NewDeduplicator(l, quiet, do.ReplayResult())
		return d.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, _ = impl.Once(r.Context(), len(body))
		})), d.Shutdown
	}
	handler, shutdown := replica(brokenLedger{store, &f.broken})
	first := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.arrivals.Add(1)
		handler.ServeHTTP(w, r)
	}))
	other, _ := replica(store)
	second := start(t, other)
	f.url, f.shutdown, f.Transport = first.URL, shutdown, first.Client().Transport.(*http.Transport)
	f.DialContext, f.MaxIdleConnsPerHost = f.dial, 16
	f.current.Store(first)
	t.Cleanup(first.CloseClientConnections) // a deaf one never hears the client's goodbye

	client := &http.Client{Transport: f.balancer}
	c := probe.NewProbeClient(do.HTTP(f.url, do.WithHTTPClient(client)), quick, do.MaxRetries(1))
	plain := &http.Client{Transport: do.RoundTripper(f.balancer, quick, do.MaxRetries(1), loopback)}
	f.call = func(ctx context.Context, n int) error {
		if stub {
			return sendertest.Err(c.Stored(ctx, n))
		}
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, f.url, strings.NewReader(strings.Repeat("x", n)))
		response, err := plain.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	go func() { slow <- f.call(t.Context(), slowCall) }()
	<-running
	for range 8 {
		warmed.Go(func() { equal(t, "warming", f.call(t.Context(), warmingCall), nil) })
	}
	warmed.Wait()
	f.current.Store(second)
	f.arrivals.Store(0)
	f.finishSlow = func() error { release(); return <-slow }
	return f
}

func (f *fleet) wantOneRefusal(t *testing.T) {
	t.Helper()
	for range 20 {
		equal(t, "a call", f.call(t.Context(), 0), nil)
	}
	equal(t, "attempts at the first replica", f.arrivals.Load(), 1)
	equal(t, "the slow call", f.finishSlow(), nil)
}

func TestCallersLeaveADrainingReplica(t *testing.T) {
	onFleets(t, func(t *testing.T, f *fleet) {
		ended, end := context.WithCancel(t.Context())
		end()
		equal(t, "Shutdown with a call running", f.shutdown(ended), context.Canceled)
		f.wantOneRefusal(t)
	})
}

// This replica, like one of an earlier release that drains, does not close its connections.
func TestCallersLeaveAReplicaWithoutItsLedger(t *testing.T) {
	onFleets(t, func(t *testing.T, f *fleet) {
		f.broken.Store(true)
		f.wantOneRefusal(t)
	})
}

func TestCallersLeaveSilentConnections(t *testing.T) {
	onFleets(t, func(t *testing.T, f *fleet) {
		f.deaf.Store(f.dials.Load())
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		sendertest.WantClass(t, f.call(ctx, 0), do.ErrOutcomeUnknown, context.DeadlineExceeded)

		ctx, cancel = context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		equal(t, "the next call", f.call(ctx, 0), nil)
		equal(t, "the slow call, which silence alone does not cut", f.finishSlow(), nil)
	})
}
