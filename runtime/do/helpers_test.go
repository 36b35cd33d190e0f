package do_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
)

var (
	errBroken = errors.New("the link broke")
	quiet     = do.WithLogger(slog.New(slog.DiscardHandler))
	quick     = do.Backoff(time.Millisecond, 2*time.Millisecond)
)

type senderFunc func(context.Context, *do.Attempt) (*do.Reply, error)

func (f senderFunc) Send(ctx context.Context, a *do.Attempt) (*do.Reply, error) { return f(ctx, a) }

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func clientOver(send senderFunc, opts ...do.ClientOption) *probe.ProbeClient {
	return probe.NewProbeClient(do.NewTransport(send), opts...)
}

func dispatch(impl probe.Probe, opts ...do.ServerOption) *do.Dispatcher {
	return probe.NewProbeDispatcher(impl, ledger.NewMemory(), append([]do.ServerOption{quiet}, opts...)...)
}

func linkTo(impl probe.Probe, opts ...do.TransportOption) (*dotest.Link, *probe.ProbeClient) {
	link := dotest.NewLink(func() *do.Dispatcher { return dispatch(impl) }, opts...)
	return link, probe.NewProbeClient(link.Transport())
}

// bubble runs a subtest on a fake clock.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { fakeclock.Test(t, test) })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// sleeper returns an implementation whose methods take n seconds.
func sleeper() *probe.Impl {
	return &probe.Impl{Do: func(_ context.Context, n int) (int, error) {
		time.Sleep(time.Duration(n) * time.Second)
		return n, nil
	}}
}
