package streamtest

import (
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/socket"
)

//go:generate go tool dogen

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// ErrFull is a declared error.
var ErrFull = errors.New("full")

// Event is an item.
type Event struct {
	N    int
	Text string
}

// Files has each kind of stream.
//
//do:retry backoff=1ms maxBackoff=1ms timeout=60s
type Files interface {
	Upload(ctx context.Context, name string, body io.Reader) (int64, error)
	//do:retry replay=result
	//do:retryable
	Put(ctx context.Context, name string, body io.Reader) (int64, error)
	//do:retryable
	Download(ctx context.Context, name string) (size int64, body io.ReadCloser, err error)
	Watch(ctx context.Context, topic string) (iter.Seq2[Event, error], error)
	Echo(ctx context.Context, body io.Reader) (io.ReadCloser, error)
}

// Room is an object that is watched and posted to.
//
//do:object
type Room interface {
	Post(ctx context.Context, text string) error
	//do:retry replay=result
	Attach(ctx context.Context, body io.Reader) (posts int, err error)
	Watch(ctx context.Context) (iter.Seq2[string, error], error)
}

// files does what a test tells it to.
type files struct {
	upload   func(context.Context, io.Reader) (int64, error)
	download func(context.Context) io.ReadCloser
	watch    func(ctx context.Context, yield func(Event, error) bool)
}

func (f files) Upload(ctx context.Context, _ string, body io.Reader) (int64, error) {
	if f.upload == nil {
		return io.Copy(io.Discard, body)
	}
	return f.upload(ctx, body)
}

func (f files) Put(ctx context.Context, name string, body io.Reader) (int64, error) {
	return f.Upload(ctx, name, body)
}

func (f files) Download(ctx context.Context, name string) (int64, io.ReadCloser, error) {
	if name == "full" {
		return 0, nil, ErrFull
	}
	return 7, f.download(ctx), nil
}

func (f files) Watch(ctx context.Context, _ string) (iter.Seq2[Event, error], error) {
	return func(yield func(Event, error) bool) { f.watch(ctx, yield) }, nil
}

func (files) Echo(_ context.Context, body io.Reader) (io.ReadCloser, error) {
	return io.NopCloser(body), nil
}

var quiet = do.WithLogger(slog.New(slog.DiscardHandler))

func (f files) dispatcher(opts ...do.ServerOption) *do.Dispatcher {
	return NewFilesDispatcher(f, ledger.NewMemory(), append(opts, quiet)...)
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

type connect func(d *do.Dispatcher, opts ...do.TransportOption) *do.Transport

// onEachTransport runs a test over each way that a stream can travel.
func onEachTransport(t *testing.T, test func(*testing.T, connect)) {
	for _, name := range []string{"in process", "HTTP1", "HTTP2", "socket"} {
		t.Run(name, func(t *testing.T) {
			test(t, func(d *do.Dispatcher, opts ...do.TransportOption) (transport *do.Transport) {
				t.Cleanup(func() { // it waits for every stream, so it shows one that has not ended
					ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
					defer cancel()
					must(t, errors.Join(d.Shutdown(ctx), transport.Close()))
				})
				var httpOpts []do.HTTPOption
				for _, opt := range opts {
					httpOpts = append(httpOpts, opt)
				}
				switch name {
				case "HTTP1":
					return do.HTTP(serve(t, d), httpOpts...)
				case "HTTP2":
					server := httptest.NewUnstartedServer(d)
					server.EnableHTTP2 = true
					server.StartTLS()
					t.Cleanup(server.Close)
					return do.HTTP(server.URL, append(httpOpts, do.WithHTTPClient(server.Client()))...)
				case "socket":
					return socket.NewTransport("ws"+serve(t, socket.NewHandler(d))[len("http"):], opts...)
				}
				return do.InProcess(d, opts...)
			})
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// collect returns the items of a stream, and the error that ended it.
func collect[T any](seq iter.Seq2[T, error], err error) (items []T, _ error) {
	if err != nil {
		return nil, err
	}
	for item, err := range seq {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

// count yields n events, and then last unless that is nil.
func count(n int, last error) func(context.Context, func(Event, error) bool) {
	return func(_ context.Context, yield func(Event, error) bool) {
		for i := range n {
			if !yield(Event{i, "a\n\"line\""}, nil) {
				return
			}
		}
		if last != nil {
			yield(Event{}, last)
		}
	}
}

// unseekable hides all of a reader but Read.
type unseekable struct{ io.Reader }

// zeros never ends.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// closeSignal is a reader that says when it is closed.
type closeSignal struct {
	io.Reader
	closed chan struct{}
}

func (c closeSignal) Close() error {
	close(c.closed)
	return nil
}
