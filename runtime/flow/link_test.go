package flow_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/flow"
)

// A link is a proxy in front of PostgreSQL that fails without a word from the server.
type link struct {
	cut       atomic.Bool  // hang up on the next write of a record
	silent    atomic.Int32 // connections that are yet to get no answer
	loseClaim atomic.Bool  // hang up in place of the reply to the next commit that claims a run
	active    sync.Map
}

// newLink returns a link to a new database, and the DSN that goes through it.
func newLink(t *testing.T) (*link, string) {
	t.Helper()
	server, err := pgconn.ParseConfig(testserver.SharedPostgres(t).NewDatabase(t))
	must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	l := new(link)
	var wg sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		l.hangUp()
		wg.Wait()
	})
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.active.Store(client, true)
			wg.Go(func() { l.serve(t.Context(), client, server) })
		}
	})
	dsn := url.URL{
		Scheme: "postgres", User: url.UserPassword(server.User, server.Password), Host: listener.Addr().String(),
		Path: server.Database, RawQuery: "sslmode=disable&connect_timeout=1",
	}
	return l, dsn.String()
}

func (l *link) serve(ctx context.Context, client net.Conn, to *pgconn.Config) {
	defer client.Close()
	if l.silent.Add(-1) >= 0 {
		_, _ = io.Copy(io.Discard, client)
		return
	}
	network, address := pgconn.NetworkAddress(to.Host, to.Port)
	server, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	defer server.Close()
	wg.Go(func() {
		defer client.Close()
		var claiming bool // the last reply was to an UPDATE that returned the id "run"
		for buffer := make([]byte, 1<<16); ; {
			n, err := server.Read(buffer)
			has := func(text string) bool { return bytes.Contains(buffer[:n], []byte(text)) }
			if err != nil || claiming && has("COMMIT") && l.loseClaim.Swap(false) {
				return
			}
			claiming = has("\x03run") && has("UPDATE 1")
			_, _ = client.Write(buffer[:n])
		}
	})
	for buffer := make([]byte, 1<<16); ; {
		n, err := client.Read(buffer)
		if err != nil || bytes.Contains(buffer[:n], []byte(`"kind":"done"`)) && l.cut.Swap(false) {
			return
		}
		_, _ = server.Write(buffer[:n])
	}
}

func (l *link) hangUp() {
	for client := range l.active.Range {
		client.(net.Conn).Close()
	}
}

func TestARunOutlastsTheLinkToItsDatabase(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ inStep, atEnd func(*link) }{
		"closed during a step's record":  {inStep: func(l *link) { l.cut.Store(true) }},
		"closed during the run's record": {atEnd: func(l *link) { l.cut.Store(true) }},
		"new connections time out": {inStep: func(l *link) {
			l.silent.Store(4)
			l.hangUp()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, dsn := newLink(t)
			r := rigOn(t, dsn)
			r.start(func(ctx context.Context, in string) (string, error) {
				_, _ = flow.Step(ctx, "fail", func(context.Context) (bool, error) {
					if c.inStep != nil {
						c.inStep(l)
					}
					return true, nil
				})
				if c.atEnd != nil {
					defer c.atEnd(l)
				}
				return r.charge(ctx, in)
			})
			r.wantResult("receipt ada")
			r.wantEffects("charge ada")
			if l.cut.Load() {
				t.Error("the link was never cut")
			}
		})
	}
}

func TestErrorsNeverShowThePassword(t *testing.T) {
	t.Parallel()
	down := testserver.FreeAddr(t)
	for dsn, want := range map[string]string{
		"postgres://app:hunter2/x@" + down + "/shop%zz":                   "cannot parse the DSN",
		"postgres://app:%hunter2@" + down + "/shop":                       "cannot parse the DSN",
		"postgres://app@" + down + "/shop?password=hunter2&sslmode=wrong": "sslmode is invalid",
		"host=127.0.0.1 password = hunter2 port=eighty":                   "invalid port",
		"host=127.0.0.1 password = hunter2 pool_max_conns=many":           "pool_max_conns",
	} {
		_, err := flow.OpenPostgres(t.Context(), dsn)
		if err != nil && strings.Contains(err.Error(), "hu") {
			t.Errorf("the error shows the password: %v", err)
			continue
		}
		wantError(t, err, want)
	}
}

func TestOpeningASilentDatabaseFails(t *testing.T) {
	t.Parallel()
	l, dsn := newLink(t)
	l.silent.Store(1000)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := flow.OpenPostgres(ctx, dsn, flow.WithLogger(slog.New(slog.DiscardHandler)))
	if wantError(t, err, "timeout"); ctx.Err() != nil {
		t.Error("only its context ended the opening")
	}
}
