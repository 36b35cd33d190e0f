package compat

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// Scenes are played under synctest, whose clock starts at the same time in each,
// so that stamps and ages repeat to the microsecond.

const base = "http://till.test"

// code is the output of one generator.
type code struct {
	stub       func(*do.Transport) FrozenTill
	object     func(*do.Transport, string) FrozenTill
	dispatcher func(...do.ServerOption) *do.Dispatcher
	objects    func() *do.Dispatcher
}

// With so short a backoff its jitter does not show in the headers.
var noBackoff = do.Backoff(time.Nanosecond, time.Nanosecond)

var generations = map[string]code{
	"frozen": {
		stub: func(t *do.Transport) FrozenTill { return NewFrozenTillClient(t, noBackoff) },
		object: func(t *do.Transport, name string) FrozenTill {
			return NewFrozenTillNamespace(t, noBackoff).GetByName(name)
		},
		dispatcher: func(opts ...do.ServerOption) *do.Dispatcher {
			return NewFrozenTillDispatcher(&till{}, ledger.NewMemory(), opts...)
		},
		objects: func() *do.Dispatcher {
			return NewFrozenTillObjects(func(context.Context, string) (FrozenTill, error) { return &till{}, nil }, ledger.NewMemory())
		},
	},
	"today": {
		stub:   func(t *do.Transport) FrozenTill { return NewTillClient(t, noBackoff) },
		object: func(t *do.Transport, name string) FrozenTill { return NewTillNamespace(t, noBackoff).GetByName(name) },
		dispatcher: func(opts ...do.ServerOption) *do.Dispatcher {
			return NewTillDispatcher(&till{}, ledger.NewMemory(), opts...)
		},
		objects: func() *do.Dispatcher {
			return NewTillObjects(func(context.Context, string) (Till, error) { return &till{}, nil }, ledger.NewMemory())
		},
	},
}

// A message is a request or a reply. Its line is "POST /path", or the status.
type message struct {
	Line   string            `json:"line"`
	Header map[string]string `json:"header"`
	Body   json.RawMessage   `json:"body"`
}

// randomKey matches the one thing that does not repeat.
var randomKey = regexp.MustCompile(`^"[A-Z2-7]{26}"$`)

func messageOf(line string, header http.Header, body []byte) message {
	m := message{line, map[string]string{}, body}
	for name, values := range header {
		m.Header[name] = randomKey.ReplaceAllString(strings.Join(values, ", "), `"RANDOM"`)
	}
	return m
}

func (m message) httpHeader() http.Header {
	header := http.Header{}
	for name, value := range m.Header {
		header.Set(name, value)
	}
	return header
}

// server starts the scene's server, and returns what it answers to a request.
func (s scene) server(t *testing.T, c code) func(request message) (reply message) {
	quiet := do.WithLogger(slog.New(slog.DiscardHandler))
	d, objects := c.dispatcher(append([]do.ServerOption{quiet}, s.options...)...), c.objects()
	t.Cleanup(func() { must(t, errors.Join(d.Shutdown(context.Background()), objects.Shutdown(context.Background()))) })
	mux := http.NewServeMux()
	mux.Handle(d.Path(), d)
	mux.Handle("/objects"+objects.Path(), objects)
	mux.Handle("/rolled-back", do.Middleware(rollsBack{}, do.TransactionalRoutes("/"))(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprint(w, `{"error":"no stock"}`)
	})))
	mux.Handle("/plain", do.Middleware(ledger.NewMemory(), do.ReplayResult())(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		_, _ = io.Copy(w, r.Body) // the reply shows if it failed
	})))
	awaitMinute()
	if s.prepare != nil {
		s.prepare(do.WithKey(t.Context(), "k"), d, c.stub(do.InProcess(d)))
	}
	return func(request message) message {
		method, path, _ := strings.Cut(request.Line, " ")
		r, w := httptest.NewRequest(method, base+path, strings.NewReader(string(request.Body))), httptest.NewRecorder()
		if r.Header = request.httpHeader(); s.proxy != nil {
			s.proxy(r)
		}
		mux.ServeHTTP(w, r)
		return messageOf(fmt.Sprint(w.Code), w.Header(), w.Body.Bytes())
	}
}

// awaitMinute takes the clock past a new ledger's horizon, to a time that does
// not depend on how long the ledger took to start.
func awaitMinute() { time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute))) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// play makes the scene's calls to a server, and returns how each ended.
func (s scene) play(t *testing.T, c code, server func(request message) (reply message)) []string {
	lose := s.loseFirst
	link := roundTripper(func(r *http.Request) (*http.Response, error) {
		body, err := io.ReadAll(r.Body)
		must(t, err)
		reply := server(messageOf(r.Method+" "+r.URL.EscapedPath(), r.Header, body))
		time.Sleep(100 * time.Nanosecond) // so that an age rounds up to the same, with or without jitter
		if lose {
			lose = false
			time.Sleep(time.Second)
			return nil, errors.New("the reply was lost")
		}
		response := &http.Response{Header: reply.httpHeader(), ContentLength: -1, Body: io.NopCloser(strings.NewReader(string(reply.Body)))}
		_, err = fmt.Sscan(reply.Line, &response.StatusCode)
		return response, err
	})
	client := do.WithHTTPClient(&http.Client{Transport: link})
	caller := &caller{
		till:    c.stub(do.HTTP(base, client)),
		object:  func(name string) FrozenTill { return c.object(do.HTTP(base+"/objects", client), name) },
		http:    &http.Client{Transport: do.RoundTripper(link)},
		settler: NewTillSettler(do.HTTP(base, client), noBackoff),
	}
	s.calls(do.WithKey(t.Context(), "k"), caller)
	return caller.outcomes
}

// A caller makes calls, and notes what a program can tell of how each ended.
type caller struct {
	till     FrozenTill
	object   func(name string) FrozenTill
	http     *http.Client
	settler  *TillSettler
	outcomes []string
}

var matchableErrors = map[string]error{
	"ErrNotRun": do.ErrNotRun, "ErrOutcomeUnknown": do.ErrOutcomeUnknown,
	"ErrReplayed": do.ErrReplayed, "ErrKeyReused": do.ErrKeyReused, "ErrOverloaded": do.ErrOverloaded,
	"ErrDeclined": ErrDeclined, "ErrNotExist": fs.ErrNotExist, "Canceled": context.Canceled,
}

func (c *caller) note(result any, err error) {
	if err == nil {
		c.outcomes = append(c.outcomes, fmt.Sprint("ok: ", result))
		return
	}
	outcome := fmt.Sprintf("the method's error %q", err)
	if failure, ok := errors.AsType[*do.Error](err); ok {
		outcome = fmt.Sprintf("%s after %d", failure.Code, failure.Attempts)
	}
	for _, name := range slices.Sorted(maps.Keys(matchableErrors)) {
		if errors.Is(err, matchableErrors[name]) {
			outcome += ", is " + name
		}
	}
	if limit, ok := errors.AsType[*LimitError](err); ok {
		outcome += ", as " + limit.Error()
	}
	c.outcomes = append(c.outcomes, outcome)
}

func (c *caller) inspect(ctx context.Context, flag bool, blobs ...[]byte) {
	text, blobs, err := c.till.Inspect(ctx, flag, blobs...)
	c.note(fmt.Sprintf("%s, %#v", text, blobs), err)
}

// rollsBack is a ledger that grants every transaction, and keeps nothing.
type rollsBack struct{ ledger.Ledger }

func (rollsBack) Transact(_ context.Context, _ ledger.Claim, run func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
	run(nil)
	return ledger.Record{State: ledger.Yours}, nil
}
