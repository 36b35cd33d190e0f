package replicatest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/anystore"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
)

//go:generate go tool dogen

func TestMain(m *testing.M) { goleak.VerifyTestMain(testserver.Run(m)) }

// ErrDeclined is a declared error.
var ErrDeclined = errors.New("declined")

// Service has each kind of method that uses the ledger. Each returns the number
// of its run.
//
//do:retry maxRetries=10 timeout=60s backoff=20ms
type Service interface {
	Unmarked(ctx context.Context) (int, error)

	//do:retry replay=result
	Stored(ctx context.Context) (int, error)

	//do:retryable
	//do:retry replay=result
	Both(ctx context.Context) (int, error)

	//do:transactional
	Transactional(ctx context.Context) (int, error)
}

type method struct {
	name string
	call func(Service, context.Context) (int, error)
}

var methods = []method{
	{"Unmarked", Service.Unmarked},
	{"Stored", Service.Stored},
	{"Both", Service.Both},
	{"Transactional", Service.Transactional},
}

type service struct {
	runs atomic.Int64
	then func() error // follows the effect, if set
}

func (s *service) Unmarked(context.Context) (int, error) {
	run := int(s.runs.Add(1))
	if s.then != nil {
		return run, s.then()
	}
	return run, nil
}

func (s *service) Stored(ctx context.Context) (int, error)        { return s.Unmarked(ctx) }
func (s *service) Both(ctx context.Context) (int, error)          { return s.Unmarked(ctx) }
func (s *service) Transactional(ctx context.Context) (int, error) { return s.Unmarked(ctx) }

// A pair is two servers with one implementation, each with its own connections
// to one store, and one method under test.
type pair struct {
	*testing.T
	service
	method method
	kind   storeKind
	source string

	stores [2]store
	urls   [2]string
	// requests gets the context of each request as it arrives, unless it is full.
	requests chan context.Context
}

// forEach runs a test for each store and method. Most of their time is spent
// waiting, so they run at once, whatever -parallel says.
func forEach(t *testing.T, test func(*pair)) {
	var all sync.WaitGroup
	for _, m := range methods {
		for _, kind := range storeKinds {
			if kind.runs(m) {
				all.Go(func() {
					t.Run(kind.name+"/"+m.name, func(t *testing.T) { test(&pair{T: t, method: m, kind: kind, source: kind.create(t)}) })
				})
			}
		}
	}
	all.Wait()
}

func (p *pair) open() store {
	s, err := anystore.Open(p.Context(), p.source)
	p.check(err)
	p.Cleanup(func() { p.check(s.Close()) })
	return s
}

// start starts both servers. It opens the stores that the test has not.
func (p *pair) start(opts ...do.ServerOption) {
	p.requests = make(chan context.Context, 100)
	for i := range p.stores {
		if p.stores[i] == nil {
			p.stores[i] = p.open()
		}
		d := NewServiceDispatcher(&p.service, p.stores[i], append(opts, do.WithLogger(slog.New(slog.DiscardHandler)))...)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case p.requests <- r.Context():
			default:
			}
			d.ServeHTTP(w, r)
		}))
		p.urls[i] = server.URL
		p.Cleanup(func() {
			server.Close()
			p.check(d.Shutdown(context.Background()))
		})
	}
}

// An answer is what a call returned.
type answer struct {
	run int
	err error
}

// call calls one of the servers, always with the same key.
func (p *pair) call(ctx context.Context, server int, opts ...do.HTTPOption) (a answer) {
	transport := do.HTTP(p.urls[server], opts...)
	defer transport.Close()
	ctx, cancel := context.WithTimeout(do.WithKey(ctx, "order-1"), time.Minute)
	defer cancel()
	a.run, a.err = p.method.call(NewServiceClient(transport), ctx)
	return a
}

// begin is call in the background.
func (p *pair) begin(ctx context.Context, server int) <-chan answer {
	answers := make(chan answer, 1)
	go func() { answers <- p.call(ctx, server) }()
	return answers
}

// hold makes the method wait after its effect, until release is called or the
// test ends.
func (p *pair) hold() (entered <-chan struct{}, release func()) {
	in, enter := context.WithCancel(p.Context())
	out, release := context.WithCancel(p.Context())
	p.then = func() error {
		enter()
		<-out.Done()
		return nil
	}
	return in.Done(), release
}

func (p *pair) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *pair) wantRuns(want int64) {
	p.Helper()
	if got := p.runs.Load(); got != want {
		p.Errorf("the method ran %d times, want %d", got, want)
	}
}

func (p *pair) want(got answer, run int) {
	p.Helper()
	if got != (answer{run: run}) {
		p.Errorf("got %v, want the result of run %d", got, run)
	}
}

// wantReplay checks what a duplicate of a run was told.
func (p *pair) wantReplay(got answer, run int) {
	p.Helper()
	if p.method.name != "Unmarked" {
		p.want(got, run)
	} else if !errors.Is(got.err, do.ErrReplayed) {
		p.Errorf("got %v, want ErrReplayed", got)
	}
}
