// Package sendertest is the test suite that every do.Sender must pass: it checks
// what a stub and a dispatcher promise together, whatever carries their attempts.
// It also has the assertions about a call's error that other tests share.
package sendertest

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// Connect serves d until the test ends, and returns a transport to it that has
// the given options. The suite closes the transport.
type Connect func(t *testing.T, d *do.Dispatcher, opts ...do.TransportOption) *do.Transport

// Run runs the suite.
func Run(t *testing.T, connect Connect) {
	for _, c := range []struct {
		name string
		run  func(*rig)
	}{
		{"values arrive as sent", valuesArrive},
		{"errors keep their identity", errorsKeepIdentity},
		{"keys of any text arrive", keysArrive},
		{"object names of any text arrive", objectNamesArrive},
		{"a second arrival", secondArrival},
		{"copies at once run once", copiesAtOnce},
		{"a lost reply", lostReply},
		{"a settle, a fence and a redo", settling},
		{"a settle waits for its call", settleWaits},
		{"TryAgain frees the key", tryAgain},
		{"a panic is not retried", panics},
		{"callers are kept apart", callersApart},
		{"a claimed method outlives its caller", outlivesCaller},
		{"a retryable method ends with its caller", endsWithCaller},
		{"the deadline travels", deadlineTravels},
		{"a method inherits nothing", inheritsNothing},
		{"limits", limits},
		{"overload", overload},
		{"a slow call holds up no other", slowCall},
		{"shutdown", shutdown},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(&rig{T: t, connect: connect, impl: new(probe.Impl)}) })
	}
}

// A rig is one case's server and client. Set the fields, then call start.
type rig struct {
	*testing.T
	connect    Connect
	impl       *probe.Impl
	server     []do.ServerOption
	transport  []do.TransportOption
	dispatcher *do.Dispatcher
}

var quick = do.Backoff(time.Millisecond, 5*time.Millisecond)

func (r *rig) start() *probe.ProbeClient {
	quiet := do.WithLogger(slog.New(slog.DiscardHandler))
	r.dispatcher = probe.NewProbeDispatcher(r.impl, ledger.NewMemory(), append(r.server, quiet)...)
	return probe.NewProbeClient(r.dial(), quick)
}

func (r *rig) dial() *do.Transport {
	transport := r.connect(r.T, r.dispatcher, r.transport...)
	r.Cleanup(func() {
		if err := errors.Join(transport.Close(), r.dispatcher.Shutdown(context.Background())); err != nil {
			r.Error(err)
		}
	})
	return transport
}

func (r *rig) key(key string) context.Context { return do.WithKey(r.Context(), key) }

// block makes methods wait until release is called, or the test ends.
func (r *rig) block() (entered <-chan context.Context, release func()) {
	contexts := make(chan context.Context, 1000)
	released, release := context.WithCancel(r.Context())
	r.impl.Do = func(ctx context.Context, n int) (int, error) {
		contexts <- ctx
		<-released.Done()
		return n, nil
	}
	return contexts, release
}

func (r *rig) wantRuns(want int) {
	r.Helper()
	if got := r.impl.Runs(); got != want {
		r.Errorf("the method ran %d times, want %d", got, want)
	}
}

// WantClass fails the test unless err matches class, and not the other class, and
// each of causes. A nil class stands for the method's own error, which has none.
func WantClass(t testing.TB, err, class error, causes ...error) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %v %v", class, causes)
	}
	for _, c := range []error{do.ErrNotRun, do.ErrOutcomeUnknown} {
		if errors.Is(err, c) != errors.Is(class, c) {
			t.Errorf("errors.Is(%q, %q) = %v", err, c, errors.Is(err, c))
		}
	}
	for _, cause := range causes {
		if !errors.Is(err, cause) {
			t.Errorf("%q does not match %q", err, cause)
		}
	}
}

// WantFailure checks the code and attempts of the [do.Error] in err, and returns
// its GaveUp.
func WantFailure(t testing.TB, err error, code string, attempts int) (gaveUp string) {
	t.Helper()
	failure, ok := errors.AsType[*do.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *do.Error", err)
	}
	if failure.Code != code || failure.Attempts != attempts {
		t.Errorf("%v: code %q after %d attempts, want %q after %d", err, failure.Code, failure.Attempts, code, attempts)
	}
	return failure.GaveUp
}

// Want returns a func that fails the test unless it is given want and no error.
func Want[T comparable](t testing.TB, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if got != want || err != nil {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

// Err returns the error of a call with one result.
func Err[T any](_ T, err error) error { return err }
