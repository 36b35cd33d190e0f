package main

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/npm"
	"github.com/dogen/dogen/internal/testkit/testserver"
)

func TestEachClickChargesOnce(t *testing.T) {
	chromium, work := testserver.Program(t, "chromium"), npm.New(t)
	page := httptest.NewServer(http.FileServer(http.Dir(work.Dir)))
	defer page.Close()
	var (
		shop   till
		toLose atomic.Int64
	)
	api := httptest.NewServer(loseReplies(newAPI(&shop, page.URL), func() bool { return toLose.Add(-1) >= 0 }))
	defer api.Close()

	for _, file := range []string{"page/index.html", "page/main.ts", "page/tsconfig.json", "testdata/visit.js"} {
		text := checkout.Read(t, "examples/browser/"+file)
		work.Write(t, filepath.Base(file), []byte(strings.ReplaceAll(text, "http://127.0.0.1:8081", api.URL)))
	}
	checkout.Shell{}.Run(t, "go", "tool", "dogen", "typescript", "-o", filepath.Join(work.Dir, "client.ts"))
	work.Script(t, "node_modules/typescript/bin/tsc", "-p", ".")

	visitor := work.Command(t, work.Node, "visit.js", chromium, page.URL)
	visitor.Stderr = os.Stderr
	actions, err := visitor.StdinPipe()
	must(t, err)
	visitor.Cancel = actions.Close // it then closes the browser
	stdout, err := visitor.StdoutPipe()
	must(t, err)
	must(t, visitor.Start())
	t.Cleanup(func() { _ = visitor.Wait() }) // its error is the test's cancelled context

	texts := bufio.NewScanner(stdout)
	for _, step := range []struct {
		action  string
		lost    int64
		want    string
		charges int64
	}{
		{"click", 2, "Paid. This was charge number 1.", 1},
		{"click", 1000, "We do not know yet whether you were charged.", 2},
		{"reload", 1, "Paid. This was charge number 2.", 2},
	} {
		toLose.Store(step.lost)
		_, err := fmt.Fprintln(actions, step.action)
		must(t, err)
		if texts.Scan(); texts.Text() != step.want || shop.charges.Load() != step.charges {
			t.Fatalf("%+v: the page says %q after %d charges", step, texts.Text(), shop.charges.Load())
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
