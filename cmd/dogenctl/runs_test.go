package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dogen/dogen/internal/testkit/testserver"
	"github.com/dogen/dogen/runtime/flow"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func TestAnOperatorManagesRuns(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(context.Context, string, ...flow.Option) (*flow.Engine, error){"sqlite": flow.OpenSQLite, "postgres": flow.OpenPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := filepath.Join(t.TempDir(), "runs.db")
			if name == "postgres" {
				db = testserver.StartPostgres(t).NewDatabase(t)
				contains(t, ctl(t, 2, "", "runs", "list", "--db", db), "no histories")
			}
			e, err := open(t.Context(), db, flow.WithLogger(slog.New(slog.DiscardHandler)))
			must(t, err)
			defer e.Close()
			manageRuns(t, e, db)
		})
	}
}

func manageRuns(t *testing.T, e *flow.Engine, db string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	runs := func(code int, stdin, verb string, args ...string) string {
		t.Helper()
		return ctl(t, code, stdin, append([]string{"runs", verb, "--db", db}, args...)...)
	}
	orders := flow.Register(e, "order", func(ctx context.Context, _ string) (int64, error) {
		_, _ = flow.Step(ctx, "check", func(context.Context) (int, error) { return 0, errors.New("no\x1b[2Jstock") })
		return flow.Wait[int64](ctx, "price")
	})
	must(t, e.Launch())
	for _, id := range []string{"a", "b"} {
		must(t, orders.Start(ctx, id, "tea"))
		for ctx.Err() == nil && !strings.Contains(runs(0, "", "show", id), "flow.Wait") {
			time.Sleep(50 * time.Millisecond)
		}
	}
	contains(t, runs(0, "", "show", "a"), "running", `"tea"`, "flow.Step check", `"error: no\x1b[2Jstock"`, "open")
	contains(t, runs(0, "", "list", "--limit", "1000000000"), "order")
	contains(t, runs(0, "", "list", "--limit", "1"), "order", "--offset 1")

	runs(0, "", "stop", "a")
	if list := runs(0, "", "list", "--status", "stopped"); strings.Count(list, "\n") != 2 || !strings.Contains(list, "\na ") {
		t.Errorf("want only the run a:\n%s", list)
	}
	const price = "9007199254740993" // a float64 would round it
	for range 2 {
		runs(0, "", "signal", "--key", "k", "a", "price", price)
	}
	runs(0, "", "signal", "a", "note", `"gift"`)
	contains(t, runs(2, "", "signal", "a", "note", "gift"), "not JSON")
	runs(0, "", "resume", "a")
	if got, err := orders.Await(ctx, "a"); got != 9007199254740993 || err != nil {
		t.Fatalf("got %d, %v", got, err)
	}
	contains(t, runs(0, "", "show", "a"), "succeeded", "ok "+price, "unread signal note", `"gift"`)
	var view historyView
	must(t, json.Unmarshal([]byte(runs(0, "", "show", "--format", "json", "a")), &view))
	if len(view.Steps) != 3 || string(view.Input) != `"tea"` || view.Ended.IsZero() {
		t.Errorf("got %+v", view)
	}
	contains(t, runs(2, "", "signal", "a", "price", "1"), "finished")
	contains(t, runs(2, "", "resume", "a"), "succeeded")

	contains(t, runs(2, "", "delete", "--yes", "b"), "running")
	runs(1, "n\n", "cancel", "b")
	if shown := runs(0, "", "show", "b"); strings.Contains(shown, "cancel") {
		t.Errorf("it was cancelled without a yes:\n%s", shown)
	}
	runs(0, "y\n", "cancel", "b")
	if _, err := orders.Await(ctx, "b"); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	contains(t, runs(0, "", "list", "--status", "failed"), "canceled")
	runs(1, "", "delete", "b")
	runs(0, "", "delete", "--yes", "b")
	contains(t, runs(2, "", "show", "b"), "no run has the id")
	contains(t, runs(2, "", "delete", "--yes", ""), "empty")
	contains(t, runs(2, "", "list", "--status", "late"), "write running")
}

func TestRunsCreatesNothing(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "runs.db")
	ctl(t, 2, "", "runs", "list", "--db", path)
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file: %v", err)
	}
	l, err := sqlite.Open(t.Context(), path)
	must(t, errors.Join(err, l.Close()))
	for range 2 {
		contains(t, ctl(t, 2, "", "runs", "list", "--db", path), "no histories")
	}
	contains(t, ctl(t, 2, "", "runs", "signal", "--db", path, "a"), "ID NAME JSON")
	contains(t, ctl(t, 2, "", "runs", "list", "--db", "redis://"), "not kept in")
}
