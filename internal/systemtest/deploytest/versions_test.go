package deploytest

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
	"github.com/dogen/dogen/runtime/socket"
	"github.com/dogen/dogen/runtime/stub"
)

type order struct {
	ID  string `json:"id"`
	Ref string `json:"ref"`
}

// versions are the ways in which one method may be declared.
var versions = map[string]stub.Method{
	"unmarked":            {},
	"stored":              {ReplayResult: true},
	"keyed":               {Key: "id"},
	"keyed elsewhere":     {Key: "ref"},
	"transactional":       {Transactional: true},
	"transactional keyed": {Transactional: true, Key: "id"},
	"retryable":           {Retryable: true},
	"retryable stored":    {Retryable: true, ReplayResult: true},
	"retryable keyed":     {Retryable: true, Key: "id"},
}

func till(m stub.Method) stub.Service {
	m.Name, m.MaxRetries, m.Timeout, m.Backoff, m.MaxBackoff = "Pay", 4, time.Minute, time.Microsecond, time.Microsecond
	return stub.Service{Name: "shop.Till", Methods: []stub.Method{m}}
}

// A counter is the implementation. Each run returns its own number.
type counter struct {
	runs atomic.Int64
	hook func(context.Context) error // if set, comes before each run
}

func serve[A any](m stub.Method, c *counter, l ledger.Ledger) *do.Dispatcher {
	pay := stub.Handle("Pay", func(ctx context.Context, c *counter, _ *A) (stub.Results, error) {
		if c.hook != nil {
			if err := c.hook(ctx); err != nil {
				return nil, err
			}
		}
		return stub.Results{new(c.runs.Add(1))}, nil
	})
	return stub.NewDispatcher(till(m), []stub.Handler[*counter]{pay}, c, l, []do.ServerOption{do.WithLogger(slog.New(slog.DiscardHandler))})
}

func pay(ctx context.Context, t *do.Transport, m stub.Method, args any) (run int64, err error) {
	err = stub.NewClient(t, till(m), nil).Call(ctx, "Pay", args, &run)
	return run, err
}

// A rollout sends each attempt to the next of its servers, and loses all replies but
// the last one's. It carries only the fields that the first release's attempts had.
type rollout struct {
	servers  []*do.Dispatcher
	keepsAll bool
}

func (r *rollout) Send(ctx context.Context, a *do.Attempt) (*do.Reply, error) {
	reply := r.servers[0].Serve(ctx, &do.Attempt{
		CallInfo: a.CallInfo, Key: a.Key, Chosen: a.Chosen, Stamp: a.Stamp, Age: a.Age, Deadline: a.Deadline,
		NoRetry: a.NoRetry, Chain: a.Chain, Header: a.Header, Body: a.Body,
	})
	if len(r.servers) > 1 {
		if r.servers = r.servers[1:]; !r.keepsAll {
			return nil, io.ErrUnexpectedEOF
		}
	}
	return reply, nil
}

func through(servers ...*do.Dispatcher) *do.Transport {
	return do.NewTransport(&rollout{servers: servers})
}

func openSQLite(t *testing.T) *sqlite.Ledger {
	l, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func TestARetryThatReachesAnotherVersionRunsNothing(t *testing.T) {
	l := openSQLite(t)
	for held, m := range versions {
		if m.Retryable {
			continue
		}
		for first := range versions {
			for second := range versions {
				name, c := held+" stub, "+first+" and then "+second, new(counter)
				run, err := pay(t.Context(), through(serve[order](versions[first], c, l), serve[order](versions[second], c, l)), m, &order{name, "ref " + name})
				if n := c.runs.Load(); n != 1 {
					t.Errorf("%s: %d runs", name, n)
				}
				if first == "unmarked" && !errors.Is(err, do.ErrReplayed) || first != "unmarked" && (err != nil || run != 1) {
					t.Errorf("%s: got run %d, %v", name, run, err)
				}
			}
		}
	}
}

func TestARetryableStubKeepsItsFreedom(t *testing.T) {
	m, c, l := versions["retryable"], new(counter), ledger.NewMemory()
	if run, err := pay(t.Context(), through(serve[order](m, c, l), serve[order](m, c, l)), m, &order{}); run != 2 || err != nil {
		t.Errorf("got run %d, %v", run, err)
	}
	if run, err := pay(t.Context(), through(serve[order](m, c, nil)), versions["unmarked"], &order{}); run != 3 || err != nil {
		t.Errorf("without a ledger: got run %d, %v", run, err)
	}
}

func TestTheServersOwnKeyHoldsForOldStubs(t *testing.T) {
	l := openSQLite(t)
	for _, name := range []string{"keyed", "transactional keyed", "retryable keyed"} {
		c, old := new(counter), versions["stored"]
		keyed := serve[order](versions[name], c, l)
		// The second call is a replay of the first, and its retry reaches a server without the key.
		for _, via := range []*do.Transport{through(keyed), through(keyed, serve[order](old, c, l))} {
			if run, err := pay(t.Context(), via, old, &order{ID: name}); run != 1 || err != nil {
				t.Errorf("%s: got run %d, %v", name, run, err)
			}
		}
		// A refusal leaves the sent key unused.
		ctx := do.WithKey(t.Context(), "sent to "+name)
		if _, err := pay(ctx, through(keyed), old, &order{ID: name, Ref: "other"}); !errors.Is(err, do.ErrKeyReused) {
			t.Errorf("%s, with other arguments: got %v", name, err)
		}
		if run, err := pay(ctx, through(keyed), old, &order{ID: "second " + name}); run != 2 || err != nil {
			t.Errorf("%s, after the refusal: got run %d, %v", name, run, err)
		}
	}
}

func TestTryAgainFreesBothKeys(t *testing.T) {
	l := openSQLite(t)
	for _, name := range []string{"keyed", "transactional keyed"} {
		c := new(counter)
		c.hook = func(context.Context) error {
			c.hook = nil
			return do.TryAgain(nil, 0)
		}
		if run, err := pay(t.Context(), through(serve[order](versions[name], c, l)), versions["stored"], &order{ID: name}); run != 1 || err != nil {
			t.Errorf("%s: got run %d, %v", name, run, err)
		}
	}
}

// unconfirmed is a ledger whose commits happen, and are reported as failed.
type unconfirmed struct{ ledger.Transactor }

func (l unconfirmed) Transact(ctx context.Context, c ledger.Claim, run func(*sql.Tx) ledger.Verdict) (ledger.Record, error) {
	_, err := l.Transactor.Transact(ctx, c, run)
	return ledger.Record{}, cmp.Or(err, io.ErrUnexpectedEOF)
}

func TestATransactionInDoubtKeepsTheSentKey(t *testing.T) {
	l, c := unconfirmed{openSQLite(t)}, new(counter)
	via := through(serve[order](versions["transactional keyed"], c, l), serve[order](versions["stored"], c, l))
	if _, err := pay(t.Context(), via, versions["stored"], &order{ID: "1"}); !errors.Is(err, do.ErrOutcomeUnknown) || c.runs.Load() != 1 {
		t.Errorf("got %d runs, %v", c.runs.Load(), err)
	}
}

// fenceByKey settles a chosen key that was never used, and returns its ticket.
func fenceByKey(t *testing.T, d *do.Dispatcher, key string) do.Ticket {
	t.Helper()
	err := stub.NewSettler(do.InProcess(d), till(versions["stored"]), nil).Settle(t.Context(), "Pay", do.NewTicket(key, time.Now()), new(int64))
	if !errors.Is(err, do.ErrNotRun) {
		t.Fatalf("the settle ended with %v", err)
	}
	return do.TicketOf(err)
}

func TestARedoRunsOnceWhicheverVersionMakesIt(t *testing.T) {
	for _, name := range []string{"retryable", "keyed"} {
		l, c := openSQLite(t), new(counter)
		old, next := serve[order](versions["stored"], c, l), serve[order](versions[name], c, l)
		redo := do.Redo(t.Context(), fenceByKey(t, old, "sent"))
		fenceByKey(t, old, "own")
		first := versions["stored"]
		first.Retryable = name == "retryable"
		for i, err := range []error{
			errOf(pay(redo, do.InProcess(next), first, &order{ID: "own"})),
			errOf(pay(redo, do.InProcess(old), versions["stored"], &order{ID: "own"})),
		} {
			if err != nil || c.runs.Load() != 1 {
				t.Errorf("%s: redo %d ended with %v, and there were %d runs", name, i, err, c.runs.Load())
			}
		}
	}
}

func errOf(_ int64, err error) error { return err }

func TestEveryTransportCarriesTheStubsWord(t *testing.T) {
	for name, connect := range map[string]func(*do.Dispatcher, string) *do.Transport{
		"in process": func(d *do.Dispatcher, _ string) *do.Transport { return do.InProcess(d) },
		"HTTP":       func(_ *do.Dispatcher, url string) *do.Transport { return do.HTTP(url) },
		"socket":     func(_ *do.Dispatcher, url string) *do.Transport { return socket.NewTransport(url) },
	} {
		c := new(counter)
		d := serve[order](versions["retryable"], c, ledger.NewMemory())
		server := httptest.NewServer(socket.NewHandler(d))
		transport := connect(d, server.URL)
		for range 2 {
			if run, err := pay(do.WithKey(t.Context(), "k"), transport, versions["unmarked"], &order{}); run != 1 || err != nil {
				t.Errorf("%s: got run %d, %v", name, run, err)
			}
		}
		transport.Close()
		server.Close()
	}
}

func TestCurlsHeaderIsIgnoredBesideTheServersKey(t *testing.T) {
	c := new(counter)
	d := serve[order](versions["keyed"], c, ledger.NewMemory())
	for _, body := range []string{`{"id":"1"}`, `{"id":"2"}`} {
		reply := d.Serve(t.Context(), &do.Attempt{CallInfo: do.CallInfo{Service: "shop.Till", Method: "Pay"}, Key: "always the same", Body: []byte(body)})
		if reply.Status != http.StatusOK || reply.Replayed {
			t.Errorf("%s: got %s", body, reply.Body)
		}
	}
}
