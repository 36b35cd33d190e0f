package testserver_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"runtime"
	"testing"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/testkit/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testserver.Run(m)) }

func run(t *testing.T, dsn, statement string) error {
	conn, err := pgx.Connect(t.Context(), dsn)
	if err != nil {
		return err
	}
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), statement)
	return err
}

func TestPostgresKeepsItsDataWhenStoppedOrKilled(t *testing.T) {
	t.Parallel()
	server := testserver.StartPostgres(t)
	dsn := server.NewDatabase(t)
	if err := run(t, dsn, "CREATE TABLE kept ()"); err != nil {
		t.Fatal(err)
	}
	for _, end := range []func(){server.Kill, server.Stop} {
		end()
		if run(t, dsn, "SELECT 1") == nil {
			t.Fatal("the server still answers")
		}
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
		if err := run(t, dsn, "TABLE kept"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDatabasesAreSeparate(t *testing.T) {
	t.Parallel()
	for range 2 {
		if err := run(t, testserver.SharedPostgres(t).NewDatabase(t), "CREATE TABLE once ()"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNginxProxiesUntilItsTestEnds(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "origin") }))
	defer origin.Close()
	var url string
	t.Run("running", func(t *testing.T) {
		url = testserver.StartNginx(t, "server { listen {{listen}}; location / { proxy_pass "+origin.URL+"; } }")
		resp, err := origin.Client().Get(url)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if body, err := io.ReadAll(resp.Body); err != nil || string(body) != "origin" {
			t.Errorf("got %q, %v", body, err)
		}
	})
	if resp, err := origin.Client().Get(url); err == nil {
		resp.Body.Close()
		t.Error("nginx outlived its test")
	}
}

func TestFreeAddrIsNeverGivenTwice(t *testing.T) {
	seen := map[string]bool{}
	for range 400 { // enough for random choices to collide
		addr := testserver.FreeAddr(t)
		if seen[addr] || netip.MustParseAddrPort(addr).Port() >= 32768 {
			t.Fatalf("got %s", addr)
		}
		seen[addr] = true
	}
	l, err := net.Listen("tcp", testserver.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
}

// ending notes how a test was ended.
type ending struct {
	testing.TB
	how chan string
}

func (e ending) Skipf(string, ...any)  { e.how <- "skipped"; runtime.Goexit() }
func (e ending) Fatalf(string, ...any) { e.how <- "failed"; runtime.Goexit() }

func TestMissingProgram(t *testing.T) {
	for ci, want := range map[string]string{"": "skipped", "true": "failed"} {
		t.Setenv("CI", ci)
		e := ending{t, make(chan string)}
		go func() { e.how <- "found " + testserver.Program(e, "no-such-program") }()
		if got := <-e.how; got != want {
			t.Errorf("with CI=%q the test was %s, want %s", ci, got, want)
		}
	}
}
