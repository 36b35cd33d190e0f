package socket_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/sendertest"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestContract(t *testing.T) {
	sendertest.Run(t, func(t *testing.T, d *do.Dispatcher, opts ...do.TransportOption) *do.Transport {
		mux := http.NewServeMux()
		mux.Handle("/api"+d.Path(), socket.NewHandler(d))
		return socket.NewTransport(serve(t, mux)+"/api/", opts...)
	})
}

func TestContractOverTLS(t *testing.T) {
	sendertest.Run(t, func(t *testing.T, d *do.Dispatcher, opts ...do.TransportOption) *do.Transport {
		server := httptest.NewUnstartedServer(socket.NewHandler(d))
		server.EnableHTTP2 = true // which the handshake must not use
		server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		server.StartTLS()
		t.Cleanup(server.Close)
		roots := x509.NewCertPool()
		roots.AddCert(server.Certificate())
		client := &http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
		return socket.Dialer{HTTPClient: client}.NewTransport(server.URL, opts...)
	})
}

func TestContractOverPlainHTTP(t *testing.T) {
	sendertest.Run(t, func(t *testing.T, d *do.Dispatcher, opts ...do.TransportOption) *do.Transport {
		var converted []do.HTTPOption
		for _, opt := range opts {
			converted = append(converted, opt)
		}
		return do.HTTP(serve(t, socket.NewHandler(d)), converted...)
	})
}

func TestContractThroughNginx(t *testing.T) {
	sendertest.Run(t, func(t *testing.T, d *do.Dispatcher, opts ...do.TransportOption) *do.Transport {
		return socket.NewTransport(nginx(t, upgrades, serve(t, socket.NewHandler(d))), opts...)
	})
}

const upgrades = `
	proxy_http_version 1.1;
	proxy_set_header Upgrade $http_upgrade;
	proxy_set_header Connection upgrade;
	proxy_set_header Host $http_host;`

func nginx(t *testing.T, directives string, replicas ...string) string {
	var servers strings.Builder
	for _, replica := range replicas {
		fmt.Fprintf(&servers, "server %s;", strings.TrimPrefix(replica, "http://"))
	}
	return testserver.StartNginx(t, fmt.Sprintf(
		"upstream replicas { %s } server { listen {{listen}}; location / { proxy_pass http://replicas; %s } }", &servers, directives))
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func client(t *testing.T, transport *do.Transport, opts ...do.ClientOption) *probe.ProbeClient {
	t.Cleanup(func() { transport.Close() })
	return probe.NewProbeClient(transport, append([]do.ClientOption{quick}, opts...)...)
}

func TestCallsCannotGoAroundAProxysHeaders(t *testing.T) {
	seen := make(chan http.Header, 1)
	d := dispatcher(new(probe.Impl), do.WithCaller(func(_ context.Context, h http.Header) (string, error) {
		seen <- h
		return "", nil
	}))
	url := nginx(t, upgrades+`proxy_set_header X-User ann; proxy_set_header X-Admin "";`, serve(t, socket.NewHandler(d)))
	dialer := socket.Dialer{Headers: func(_ context.Context, h http.Header) error {
		h.Set("Cookie", "from=handshake")
		return nil
	}}
	var send http.Header
	c := client(t, dialer.NewTransport(url, do.WithHeaders(func(_ context.Context, h http.Header) error {
		maps.Copy(h, send)
		return nil
	})))
	for _, step := range []struct{ send, want http.Header }{
		{nil, http.Header{"X-User": {"ann"}, "Cookie": {"from=handshake"}, "X-Tenant": nil}},
		{
			http.Header{"X-User": {"bob"}, "x-user": {"bob"}, "X-Admin": {"yes"}, "Cookie": {"from=call"}, "x-tenant": {"a", "b"}},
			http.Header{"X-User": {"ann"}, "X-Admin": nil, "Cookie": {"from=handshake"}, "X-Tenant": {"a", "b"}},
		},
		{http.Header{"X-Tenant": {"c"}}, http.Header{"X-Tenant": {"c"}}},
		{nil, http.Header{"X-Tenant": nil}},
	} {
		send = step.send
		if err := sendertest.Err(c.Again(t.Context(), 0)); err != nil {
			t.Fatal(err)
		}
		got := <-seen
		for name, want := range step.want {
			if !slices.Equal(got[name], want) {
				t.Errorf("after sending %v, %s is %q, want %q", send, name, got[name], want)
			}
		}
	}
}

func TestAProxyThatDoesNotUpgradeIsNamed(t *testing.T) {
	url := nginx(t, "", serve(t, socket.NewHandler(dispatcher(new(probe.Impl)))))
	wantText(t, sendertest.Err(client(t, socket.NewTransport(url)).Once(t.Context(), 0)), do.ErrNotRun, "pass on the Upgrade")
}

// One of two replicas stops under load, in each of the ways that a program might do it.
func TestCallsMoveToAnotherReplica(t *testing.T) {
	for name, stop := range map[string]func(context.Context, *socket.Handler, *do.Dispatcher, *http.Server) error{
		"handler": func(ctx context.Context, h *socket.Handler, _ *do.Dispatcher, _ *http.Server) error {
			return h.Shutdown(ctx)
		},
		"dispatcher": func(ctx context.Context, _ *socket.Handler, d *do.Dispatcher, _ *http.Server) error {
			return d.Shutdown(ctx)
		},
		"server": func(ctx context.Context, _ *socket.Handler, _ *do.Dispatcher, s *http.Server) error {
			return s.Shutdown(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			const callers, each = 8, 100
			busy := make(chan struct{})
			first, second := new(probe.Impl), new(probe.Impl)
			first.Do = func(_ context.Context, n int) (int, error) {
				if n == 20 {
					close(busy)
				}
				return n, nil
			}
			d := dispatcher(first)
			h := socket.NewHandler(d)
			server := httptest.NewServer(h)
			defer server.Close()
			c := client(t, socket.NewTransport(nginx(t, upgrades, server.URL, serve(t, socket.NewHandler(dispatcher(second))))))

			var calls atomic.Int64
			var group sync.WaitGroup
			for range callers {
				group.Go(func() {
					for second.Runs() < each {
						if _, err := c.Once(t.Context(), int(calls.Add(1))); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			<-busy
			if err := stop(t.Context(), h, d, server.Config); err != nil {
				t.Error(err)
			}
			group.Wait()
			if runs := first.Runs() + second.Runs(); runs != int(calls.Load()) {
				t.Errorf("%d calls ran %d times", calls.Load(), runs)
			}
		})
	}
}
