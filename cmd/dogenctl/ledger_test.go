package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/mysql"
	"github.com/dogen/dogen/runtime/ledger/postgres"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
	"github.com/dogen/dogen/runtime/ledger/valkey"
	"github.com/dogen/dogen/runtime/operator"
)

// serveEnv makes the test binary a server on the ledger that it names. Each method
// prints a line and then never returns.
const serveEnv = "DOGENCTL_TEST_SERVE"

func TestMain(m *testing.M) {
	db := os.Getenv(serveEnv)
	if db == "" {
		os.Exit(m.Run())
	}
	l, err := openLedger(context.Background(), db)
	if err != nil {
		log.Fatal(err)
	}
	hang := &probe.Impl{Do: func(context.Context, int) (int, error) {
		fmt.Println("inside")
		select {}
	}}
	fmt.Println(httptest.NewServer(probe.NewProbeDispatcher(hang, l, do.Lease(time.Second), do.LabelKeys())).URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test is gone
}

// ctl runs dogenctl, and returns all that it printed.
func ctl(t *testing.T, wantCode int, stdin string, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	if code := (&session{stdin: strings.NewReader(stdin), stdout: &out, stderr: &out}).main(t.Context(), args); code != wantCode {
		t.Fatalf("dogenctl %q: exit code %d, want %d:\n%s", args, code, wantCode, &out)
	}
	return out.String()
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// creators make an empty ledger of each kind, and return it with its path or URL.
var creators = map[string]func(*testing.T) (store, string, error){
	"sqlite": func(t *testing.T) (store, string, error) {
		path := filepath.Join(t.TempDir(), "ledger.db")
		l, err := sqlite.Open(t.Context(), path)
		return l, path, err
	},
	"mysql": func(t *testing.T) (store, string, error) {
		url := strings.NewReplacer("root@tcp(", "mysql://root@", ")", "").Replace(testserver.StartMySQL(t).NewDatabase(t))
		l, err := mysql.Open(t.Context(), url)
		return l, url, err
	},
	"valkey": func(t *testing.T) (store, string, error) {
		url := testserver.StartValkey(t).NewDatabase(t)
		l, err := valkey.Open(t.Context(), url)
		return l, url, err
	},
	"postgres": func(t *testing.T) (store, string, error) {
		url := testserver.StartPostgres(t).NewDatabase(t)
		l, err := postgres.Open(t.Context(), url)
		return l, url, err
	},
}

func create(t *testing.T, kind string) (store, string) {
	l, db, err := creators[kind](t)
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l, db
}

func TestResolvingTheCallOfAKilledServer(t *testing.T) {
	for kind := range creators {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			l, db := create(t, kind)
			server := exec.CommandContext(t.Context(), os.Args[0])
			server.Env, server.Stderr = append(os.Environ(), serveEnv+"="+db), os.Stderr
			_, err := server.StdinPipe()
			must(t, err)
			stdout, err := server.StdoutPipe()
			must(t, err)
			must(t, server.Start())
			lines := bufio.NewScanner(stdout)
			lines.Scan()

			order, failure := &probe.Order{ID: "order-7", N: 5}, make(chan error)
			doomed := probe.NewProbeClient(do.HTTP(lines.Text()), do.MaxRetries(0))
			go func() {
				_, err := doomed.Keyed(t.Context(), order)
				failure <- err
			}()
			if !lines.Scan() {
				t.Fatal("the method was not entered")
			}
			contains(t, ctl(t, 0, "", "ledger", "list", "--db", db), "Keyed", "order-7")
			must(t, server.Process.Kill())
			_ = server.Wait() // it says "killed"
			ticket := do.TicketOf(<-failure)

			// A settle on another replica waits until the lease has lapsed.
			impl := new(probe.Impl)
			replica := do.InProcess(probe.NewProbeDispatcher(impl, l))
			if _, err := probe.NewProbeSettler(replica).Keyed(t.Context(), ticket); !errors.Is(err, do.ErrAbandoned) {
				t.Fatalf("before it is resolved, the settle got %v", err)
			}
			var listed []callView
			must(t, json.Unmarshal([]byte(ctl(t, 0, "", "ledger", "list", "--db", db, "--format", "json")), &listed))
			if len(listed) != 1 || listed[0].State != operator.Abandoned || listed[0].Service != "probe.Probe" {
				t.Fatalf("listed %+v", listed)
			}
			contains(t, ctl(t, 0, "", "ledger", "status", "--db", db, "--format", "json"), `"format": 1`, `"abandoned": 1`, `"running": 0`)
			contains(t, ctl(t, 0, "", "ledger", "show", "--db", db, "--ticket", string(ticket)), listed[0].ID, "abandoned")

			resolve := []string{"ledger", "resolve", "--db", db, "--id", listed[0].ID, "--result", "42"}
			contains(t, ctl(t, 1, "", resolve...), "nothing was changed")
			contains(t, ctl(t, 0, "y\r\n", resolve...), "will store", "may still happen", "finished")
			if got, err := probe.NewProbeClient(replica).Keyed(t.Context(), order); got != 42 || err != nil || impl.Runs() != 0 {
				t.Errorf("the next try got %d, %v, after %d runs", got, err, impl.Runs())
			}
			contains(t, ctl(t, 0, "", "ledger", "show", "--db", db, "--service", "probe.Probe", "--method", "Keyed", "--key", "order-7"), `{"result":42}`)
			contains(t, ctl(t, 2, "y\n", resolve...), "this one is finished")
		})
	}
}

// claim leaves an unfinished record of Stored, as a server does while the method runs.
func claim(t *testing.T, l store, key string, lease time.Duration) {
	label := wire.Label{Service: "probe.Probe", Method: "Stored", Key: key}
	c := ledger.Claim{ID: wire.RecordID("", label.Service, "", label.Method, key), Owner: 1, Chosen: true, Lease: lease, Label: label.Encode()}
	_, err := l.Claim(t.Context(), c)
	must(t, err)
}

func TestBadInputChangesNothing(t *testing.T) {
	l, db := create(t, "sqlite")
	claim(t, l, "dead", time.Microsecond)
	claim(t, l, "alive", time.Hour)
	dir := t.TempDir()
	missing, text, empty := filepath.Join(dir, "missing.db"), filepath.Join(dir, "notes.txt"), filepath.Join(dir, "empty.db")
	must(t, os.WriteFile(text, []byte(strings.Repeat("no database\n", 100)), 0o666))
	must(t, os.WriteFile(empty, nil, 0o666))
	ticket := (&wire.Ticket{Service: "probe.Probe", Method: "Stored", Key: "dead", Chosen: true, Sent: time.Now()}).Encode()
	name := " --service probe.Probe --method Stored --key "

	for args, want := range map[string]string{
		"--ticket " + strings.Replace(ticket, "dead", "deed", 1) + " --not-run": "damaged",
		"--ticket " + ticket + " --method Keyed --not-run":                      "another method",
		"--ticket " + ticket + " --key other --not-run":                         "another key",
		"--ticket " + ticket + " --result {total:5}":                            "result is not JSON",
		"--ticket " + ticket + " --error no --declared *LimitError":             "not JSON",
		"--ticket " + ticket + " --result 1 --not-run":                          "one of --result",
		"--ticket " + ticket + " --status 200":                                  "not with a response",
		name + "alive --not-run":                                                "this one is running",
		name + "unheard-of --not-run":                                           "does not prove",
		"--id 12 --not-run":                                                     "32 hexadecimal digits",
		"--not-run":                                                             "say which call",
		name + "dead --not-run --db " + missing:                                 "missing.db",
		name + "dead --not-run --db " + text:                                    "not a database",
		name + "dead --not-run --db " + empty:                                   "ledger",
		name + "dead --not-run --db mongodb://ann:secret@127.0.0.1/x":           `scheme "mongodb"`,
		name + "dead --not-run --db password=secret":                            "as a URL",
	} {
		out := ctl(t, 2, "", append([]string{"ledger", "resolve", "--yes", "--db", db}, strings.Fields(args)...)...)
		if contains(t, out, want); strings.Contains(out, "secret") {
			t.Errorf("a password in: %s", out)
		}
	}
	contains(t, ctl(t, 0, "", "ledger", "status", "--db", db, "--format", "json"), `"abandoned": 1`, `"running": 1`, `"fenced": 0`, `"finished": 0`)
	if _, err := os.Stat(missing); err == nil {
		t.Error("a ledger was created")
	}
	if content, err := os.ReadFile(empty); len(content) > 0 || err != nil {
		t.Errorf("the empty file now has %d bytes; %v", len(content), err)
	}
}

func TestEachKindOfResolutionReachesTheCaller(t *testing.T) {
	l, db := create(t, "sqlite")
	impl := new(probe.Impl)
	client := probe.NewProbeClient(do.InProcess(probe.NewProbeDispatcher(impl, l)))
	for args, ok := range map[string]func(error) bool{
		"--succeeded":                       func(err error) bool { return err == nil },
		"--error broke":                     func(err error) bool { return fmt.Sprint(err) == "broke" },
		"--error no --declared ErrDeclined": func(err error) bool { return errors.Is(err, probe.ErrDeclined) },
		"--not-run":                         func(err error) bool { return errors.Is(err, do.ErrFenced) },
		`--error no --declared *LimitError={"Limit":9}`: func(err error) bool {
			limit, ok := errors.AsType[*probe.LimitError](err)
			return ok && limit.Limit == 9
		},
	} {
		claim(t, l, args, time.Microsecond)
		ctl(t, 0, "", append([]string{"ledger", "resolve", "-y", "--db", db, "--service", "probe.Probe", "--method", "Stored", "--key", args}, strings.Fields(args)...)...)
		if _, err := client.Stored(do.WithKey(t.Context(), args), 5); !ok(err) || impl.Runs() > 0 {
			t.Errorf("%s: got %v, after %d runs", args, err, impl.Runs())
		}
	}
}

func TestRecordsPutNoControlCharactersOnTheTerminal(t *testing.T) {
	l, db := create(t, "sqlite")
	const key = "a\x1b[2J\u009b\u202e\x7f\r\tb"
	claim(t, l, key, time.Microsecond)
	name := []string{"--db", db, "--service", "probe.Probe", "--method", "Stored", "--key", key}
	asJSON := ctl(t, 0, "", "ledger", "list", "--db", db, "--format", "json")
	for _, out := range []string{
		asJSON,
		ctl(t, 0, "", "ledger", "list", "--db", db),
		ctl(t, 0, "", append([]string{"ledger", "resolve", "--yes", "--error", key}, name...)...),
		ctl(t, 0, "", append([]string{"ledger", "show", "--format", "json"}, name...)...),
	} {
		if strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("control characters in %q", out)
		}
	}
	var listed []callView
	if must(t, json.Unmarshal([]byte(asJSON), &listed)); listed[0].Key != key {
		t.Errorf("the JSON has the key %q", listed[0].Key)
	}
}

func TestAnEmptyDBFlagIsNotTheDefault(t *testing.T) {
	_, db := create(t, "sqlite")
	var out bytes.Buffer
	s := &session{stdout: &out, stderr: &out, db: db}
	if code := s.main(t.Context(), []string{"ledger", "status", "--db", ""}); code != 2 {
		t.Errorf("exit code %d, want 2", code)
	}
	contains(t, out.String(), "--db is empty")
}

func TestLimits(t *testing.T) {
	l, db := create(t, "sqlite")
	claim(t, l, "dead", time.Microsecond)
	contains(t, ctl(t, 0, "", "ledger", "list", "--db", db, "--limit", "100000"), "dead")
	for _, args := range []string{"ledger list --limit -1", "runs list --limit 5000000000", "runs list --offset 5000000000"} {
		contains(t, ctl(t, 2, "", append(strings.Fields(args), "--db", db)...), "from 0 to 1000000000")
	}
}

func TestTablesQuoteWhatWouldBeMisread(t *testing.T) {
	l, db := create(t, "sqlite")
	for _, key := range []string{" sp ", "-", "a b"} {
		claim(t, l, key, time.Microsecond)
	}
	contains(t, ctl(t, 0, "", "ledger", "list", "--db", db), `  " sp "`+"\n", `  "-"`+"\n", "  a b\n")
	resolve := []string{"ledger", "resolve", "--db", db, "--service", "probe.Probe", "--method", "Stored", "--key", "-", "--error", "no"}
	contains(t, ctl(t, 1, "", resolve...), `  the error "no"`+"\n")
}
