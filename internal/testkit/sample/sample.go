// Package sample calls every method of a service through its real stub and
// dispatcher, in each way that a call can end, and records what crossed the
// wire. The tests of package openapi compile it into the package under test.
package sample

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// Service is an annotated interface, served by methods that only call [Answer].
type Service struct {
	Dispatcher func(ledger.Ledger, ...do.ServerOption) *do.Dispatcher
	Stub       func(*do.Transport, ...do.ClientOption) any
	Errors     []error
}

// Report is what [Main] prints.
type Report struct {
	URL       string // of the dispatchers, which serve on
	Exchanges []Exchange
}

// Exchange is a request and its reply.
type Exchange struct {
	Scene, Path   string
	RequestHeader http.Header
	Request       string
	Status        int
	Header        http.Header
	Reply         string
}

// Full names the scene whose arguments and results have every part set.
const Full = "full"

// scene says how the next call goes.
type scene struct {
	name          string
	depth         int // of arguments and results, or -1 to leave the results zero
	err           error
	caller, guard error
	panics        bool
}

var current atomic.Pointer[scene]

// Answer fills in a method's results and returns its error.
func Answer(results ...any) error {
	s := current.Load()
	if s.panics {
		panic("as asked")
	}
	for _, result := range results {
		if s.depth >= 0 {
			fill(reflect.ValueOf(result).Elem(), 7, s.depth)
		}
	}
	return s.err
}

func (s Service) scenes() []scene {
	failure := errors.New("no")
	scenes := []scene{
		{name: Full, depth: deep},
		{name: "nil inside", depth: 1},
		{name: "zero", depth: -1},
		{name: "plain error", depth: deep, err: failure},
		{name: "canceled", depth: deep, err: context.Canceled},
		{name: "in doubt", depth: deep, err: do.ErrOutcomeUnknown},
		{name: "try again", depth: deep, err: do.TryAgain(failure, time.Second)},
		{name: "panic", depth: deep, panics: true},
		{name: "unauthenticated", depth: deep, caller: failure},
		{name: "forbidden", depth: deep, guard: failure},
	}
	for _, err := range s.Errors {
		scenes = append(scenes, scene{name: "declared error", depth: deep, err: err})
	}
	return scenes
}

// Main prints a [Report], and then serves until its standard input ends. Its
// one argument is a folder for the ledger.
func Main(open func(dir string) (ledger.Ledger, error), services ...Service) {
	store, err := open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()

	r := &recorder{}
	transport := do.HTTP(server.URL, do.WithHTTPClient(&http.Client{Transport: r}))
	var caller atomic.Value // a new one has keys of its own
	caller.Store("go")
	for _, s := range services {
		d := s.Dispatcher(store,
			do.WithCaller(func(context.Context, http.Header) (string, error) {
				return caller.Load().(string), current.Load().caller
			}),
			do.WithGuard(func(context.Context, do.Request) error { return current.Load().guard }))
		mux.Handle(d.Path(), d)
		for _, method := range reflect.ValueOf(s.Stub(transport, do.MaxRetries(0))).Methods() {
			for i, next := range s.scenes() {
				current.Store(&next)
				call(method, i+1, next.depth)
			}
		}
	}
	caller.Store("another language")
	current.Store(&scene{depth: deep})
	if err := json.NewEncoder(os.Stdout).Encode(Report{server.URL, r.exchanges}); err != nil {
		panic(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, so does the server
}

func call(method reflect.Value, n, depth int) {
	args := []reflect.Value{reflect.ValueOf(context.Background())}
	for i := 1; i < method.Type().NumIn(); i++ {
		arg := reflect.New(method.Type().In(i)).Elem()
		if depth >= 0 {
			fill(arg, n, depth)
		}
		args = append(args, arg)
	}
	if method.Type().IsVariadic() {
		method.CallSlice(args)
	} else {
		method.Call(args)
	}
}

// recorder sends each request twice, so that its replay is recorded too.
type recorder struct{ exchanges []Exchange }

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	first, err := r.send(request, body, current.Load().name)
	if err != nil {
		return nil, err
	}
	again, err := r.send(request, body, current.Load().name+", again")
	if err != nil {
		return nil, err
	}
	return first, again.Body.Close()
}

func (r *recorder) send(request *http.Request, body []byte, name string) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Body = io.NopCloser(bytes.NewReader(body))
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	reply, err := io.ReadAll(response.Body)
	err = errors.Join(err, response.Body.Close())
	response.Body = io.NopCloser(bytes.NewReader(reply))
	r.exchanges = append(r.exchanges, Exchange{name, request.URL.EscapedPath(), request.Header, string(body), response.StatusCode, response.Header, string(reply)})
	return response, err
}
