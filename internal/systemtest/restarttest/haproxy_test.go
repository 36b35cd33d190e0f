package restarttest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/socket"
)

// A replica is set up and shut down as the guide to serving says.
type replica struct {
	name, addr string
	handler    *socket.Handler
	server     *http.Server
	slow       chan struct{} // a slow call that it has taken waits to receive here
	taken      atomic.Bool   // it has such a call
}

const slowCall = 1

func (r *replica) start(t *testing.T, store ledger.Ledger, runs *atomic.Int64) {
	d := probe.NewProbeDispatcher(&probe.Impl{Do: func(_ context.Context, n int) (int, error) {
		runs.Add(1)
		if n == slowCall && r.taken.CompareAndSwap(false, true) {
			<-r.slow
		}
		time.Sleep(2 * time.Millisecond) // so that calls overlap, and the pool holds many connections
		return n, nil
	}}, store)
	r.handler = socket.NewHandler(d)
	mux := http.NewServeMux()
	mux.Handle(d.Path(), r.handler)
	mux.Handle("GET /ready", do.ReadyHandler(d))
	server := &http.Server{Handler: mux, ReadTimeout: time.Minute, Protocols: h2c()}
	server.Protocols.SetHTTP1(true)
	listener, err := net.Listen("tcp", r.addr)
	if err != nil {
		t.Fatal(err)
	}
	r.server = server
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

func h2c() *http.Protocols {
	p := new(http.Protocols)
	p.SetUnencryptedHTTP2(true)
	return p
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

var transports = map[string]func(url string) *do.Transport{
	"HTTP1": func(url string) *do.Transport { return do.HTTP(url) },
	"HTTP2": func(url string) *do.Transport {
		return do.HTTP(url, do.WithHTTPClient(&http.Client{Transport: &http.Transport{Protocols: h2c()}}))
	},
	"socket": func(url string) *do.Transport { return socket.NewTransport(url) },
}

func TestRollingRestarts(t *testing.T) {
	for _, mode := range []string{"tcp", "http"} {
		for name, connect := range transports {
			t.Run(mode+" "+name, func(t *testing.T) {
				t.Parallel()
				roll(t, mode, connect)
			})
		}
	}
}

// roll restarts each of two replicas in turn, while it has a slow call and 32 callers
// keep calling. The stubs have the default policy, and there is no do.ShutdownDelay.
func roll(t *testing.T, mode string, connect func(string) *do.Transport) {
	var runs, calls atomic.Int64
	store := ledger.NewMemory() // stands for the database that replicas share
	config := fmt.Sprintf("mode %s\nbind {{listen}}\nbalance roundrobin\noption httpchk GET /ready\n", mode)
	var replicas []*replica
	for _, name := range []string{"a", "b"} {
		r := &replica{name: name, addr: testserver.FreeAddr(t), slow: make(chan struct{})}
		r.start(t, store, &runs)
		replicas = append(replicas, r)
		config += fmt.Sprintf("server %s %s check inter 100ms fall 2 rise 1\n", name, r.addr)
	}
	// On a loaded machine a late answer must not take the healthy replica out.
	proxy := testserver.StartHAProxy(t, config+"timeout check 30s\n")
	awaitStatus := func(r *replica, want string) {
		t.Helper()
		await(t, r.name+" is "+want, func() bool { status, _ := proxy.Status(r.name); return status == want })
	}
	newClient := func() *probe.ProbeClient {
		transport := connect("http://" + proxy.Addr)
		t.Cleanup(func() { transport.Close() })
		return probe.NewProbeClient(transport)
	}
	call := func(method func(context.Context, int) (int, error), n int) {
		if _, err := method(context.Background(), n); err != nil {
			t.Error(err)
		}
		calls.Add(1)
	}
	awaitCalls := func() {
		t.Helper()
		target := calls.Load() + 300
		await(t, "more calls have ended", func() bool { return calls.Load() >= target })
	}

	load, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	c := newClient()
	for range 32 {
		callers.Go(func() {
			for load.Err() == nil {
				call(c.Once, 0) // a lost reply would fail it
			}
		})
	}
	for _, r := range replicas {
		defer close(r.slow)
		r.taken.Store(true)
	}
	for _, r := range replicas {
		r.taken.Store(false)
		// The callers' own connection may lead to the other replica for good.
		for slow := c; !r.taken.Load(); slow = newClient() {
			var ended atomic.Bool
			callers.Go(func() { call(slow.Once, slowCall); ended.Store(true) })
			await(t, "the slow call arrives", func() bool { return r.taken.Load() || ended.Load() })
		}
		awaitCalls()

		stopped := make(chan error, 1)
		go func() { stopped <- errors.Join(r.handler.Shutdown(t.Context()), r.server.Shutdown(t.Context())) }()
		awaitStatus(r, "DOWN")
		awaitCalls()
		r.slow <- struct{}{}
		if err := <-stopped; err != nil {
			t.Fatal(err)
		}
		r.start(t, store, &runs)
		awaitStatus(r, "UP")
	}
	stop()
	callers.Wait()
	if t.Logf("%d calls", calls.Load()); runs.Load() != calls.Load() {
		t.Errorf("%d runs", runs.Load())
	}
}
