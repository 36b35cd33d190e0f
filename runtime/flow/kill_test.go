package flow_test

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/postgres"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

const childVariable = "FLOW_TEST_CHILD"

// A childOrder tells the test binary to be a process that drives one run.
type childOrder struct {
	Where, Server, Process, Run string
	// At this point it prints "waiting", and waits for a signal.
	WaitAt   string
	TakeOver string
}

func child(order string) {
	var o childOrder
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	check(json.Unmarshal([]byte(order), &o))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	e, err := openStore(ctx, o.Where, flow.Process(o.Process))
	check(err)
	run := flow.Register(e, "books", o.keepBooks)
	if o.TakeOver != "" {
		_, err := e.TakeOver(ctx, o.TakeOver)
		check(err)
	}
	check(e.Launch())
	check(run.Start(ctx, o.Run, o.Run))
	if _, err := run.Await(ctx, o.Run); ctx.Err() == nil {
		check(err)
	}
	check(e.Close())
}

func (o childOrder) pass(ctx context.Context, point string) error {
	if point == o.WaitAt {
		fmt.Println("waiting")
		<-ctx.Done()
	}
	return ctx.Err()
}

// RoundTrip passes the points on either side of a call's effect.
func (o childOrder) RoundTrip(r *http.Request) (*http.Response, error) {
	step := r.Context().Value(stepName{}).(string)
	if err := o.pass(r.Context(), step+" before the call"); err != nil {
		return nil, err
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if err := o.pass(r.Context(), step+" after the effect"); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

type stepName struct{}

// keepBooks has every kind of step. It prints all that it sees, and posts it too.
func (o childOrder) keepBooks(ctx context.Context, run string) (string, error) {
	books := NewBooksClient(do.HTTP(o.Server, do.WithHTTPClient(&http.Client{Transport: o})))
	see := func(ctx context.Context, step string) string {
		seen := fmt.Sprint(run, "/", step, " ", flow.NewID(ctx), " ", flow.Now(ctx).UnixNano())
		fmt.Println(seen)
		return seen
	}
	post := func(ctx context.Context, step, entry string) (string, error) {
		return books.Post(context.WithValue(ctx, stepName{}, step), entry)
	}
	call := func(step string) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) {
			_, err := post(ctx, step, see(ctx, step))
			return "", errors.Join(err, o.pass(ctx, step+" after the record"))
		}
	}

	_ = o.pass(ctx, "start")
	_, first := call("first")(ctx)

	entry := see(ctx, "step")
	coin, inStep := flow.Step(ctx, "toss", func(ctx context.Context) (int64, error) {
		_, err := post(ctx, "step", entry)
		return time.Now().UnixMicro() % 2, err
	})
	fmt.Println(run+"/branch", coin)
	_ = o.pass(ctx, "step after the record")

	slept := flow.Sleep(ctx, time.Millisecond)
	_ = o.pass(ctx, "sleep after the record")

	_, all := flow.All(ctx, call("left"), func(ctx context.Context) (string, error) {
		_, err := flow.All(ctx, call("nested"))
		return "", err
	})
	_ = o.pass(ctx, "all after the record")

	_, last := post(ctx, "last", fmt.Sprint(see(ctx, "last"), " ", []string{"heads", "tails"}[coin]))
	_ = o.pass(ctx, "last after the record")
	return "", errors.Join(first, inStep, slept, all, last)
}

type books struct{}

func (books) Post(ctx context.Context, entry string) (string, error) {
	_, err := ledger.Tx(ctx).ExecContext(ctx, `INSERT INTO entries VALUES ($1)`, entry)
	return entry, err
}

// A site serves Books from the same kind of store as the histories are in.
type site struct {
	where, url string
	db         *sql.DB
}

func newSite(t *testing.T, where string) site {
	var store interface {
		ledger.Transactor
		io.Closer
		DB() *sql.DB
	}
	var err error
	if strings.HasPrefix(where, "postgres") {
		store, err = postgres.Open(t.Context(), where)
	} else {
		store, err = sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "books.db"))
	}
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	_, err = store.DB().Exec(`CREATE TABLE entries (entry TEXT)`)
	must(t, err)
	d := NewBooksDispatcher(books{}, store)
	server := httptest.NewServer(d)
	t.Cleanup(func() {
		server.Close()
		must(t, d.Shutdown(context.Background()))
	})
	return site{where, server.URL, store.DB()}
}

// drive runs a child, sends it the signal when it waits, and returns its lines.
func (s site) drive(t *testing.T, o childOrder, signal os.Signal) (lines []string) {
	t.Helper()
	o.Where, o.Server = s.where, s.url
	order, err := json.Marshal(o)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), childVariable+"="+string(order), "GORACE=atexit_sleep_ms=0")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	signaled := false
	for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
		if scanner.Text() != "waiting" {
			lines = append(lines, scanner.Text())
		} else {
			signaled = cmd.Process.Signal(signal) == nil
		}
	}
	if err := cmd.Wait(); (err != nil) != (signal == os.Kill) || signaled != (signal != nil) || stderr.Len() > 0 {
		t.Fatalf("the child ended with %v (signaled: %t)\n%s", err, signaled, &stderr)
	}
	return lines
}

// check holds what two executions of a run saw against each other and the books.
func (s site) check(t *testing.T, run string, before, after []string) {
	t.Helper()
	for _, line := range before {
		if !slices.Contains(after, line) {
			t.Errorf("the first execution saw %q, and the second %q", line, after)
		}
	}
	var want []string
	side := " heads"
	for _, line := range after {
		switch {
		case line == run+"/branch 1":
			side = " tails"
		case strings.HasPrefix(line, run+"/last"):
			want = append(want, line+side)
		case line != run+"/branch 0":
			want = append(want, line)
		}
	}
	if len(want) != 5 {
		t.Fatalf("the run saw %q, want five entries", after)
	}
	rows, err := s.db.Query(`SELECT entry FROM entries WHERE entry LIKE $1`, run+"/%")
	must(t, err)
	defer rows.Close()
	var posted []string
	for rows.Next() {
		var entry string
		must(t, rows.Scan(&entry))
		posted = append(posted, entry)
	}
	must(t, rows.Err())
	slices.Sort(posted)
	slices.Sort(want)
	wantList(t, "the books", posted, want...)
}

func TestKilledAtEveryPoint(t *testing.T) {
	points := []string{"start", "sleep after the record", "all after the record"}
	for _, step := range []string{"first", "step", "left", "nested", "last"} {
		points = append(points, step+" before the call", step+" after the effect", step+" after the record")
	}
	onBothStores(t, func(t *testing.T, where string) {
		// The cases take turns, since any process on a store may pick up any run.
		s := newSite(t, where)
		for _, point := range points {
			t.Run(point, func(t *testing.T) {
				before := s.drive(t, childOrder{Process: "a", Run: point, WaitAt: point}, os.Kill)
				s.check(t, point, before, s.drive(t, childOrder{Process: "a", Run: point}, nil))
			})
		}
		t.Run("taken over", func(t *testing.T) {
			before := s.drive(t, childOrder{Process: "a", Run: "taken", WaitAt: "left after the effect"}, os.Kill)
			s.check(t, "taken", before, s.drive(t, childOrder{Process: "b", Run: "taken", TakeOver: "a"}, nil))
		})
		for _, point := range []string{"first after the effect", "step after the effect"} {
			t.Run("SIGTERM "+point, func(t *testing.T) {
				if runtime.GOOS == "windows" {
					t.Skip("Windows has no SIGTERM")
				}
				run := "term " + point
				before := s.drive(t, childOrder{Process: "a", Run: run, WaitAt: point}, syscall.SIGTERM)
				s.check(t, run, before, s.drive(t, childOrder{Process: "a", Run: run}, nil))
			})
		}
	})
}
