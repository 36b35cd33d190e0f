package openapi_test

import (
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/npm"
	"github.com/dogen/dogen/internal/testkit/sample"
)

// TestExamples holds the document of each example to public tools.
func TestExamples(t *testing.T) {
	var dirs []string
	for _, file := range checkout.Files(t) {
		if strings.HasPrefix(file, "examples/") && strings.HasSuffix(file, ".dogen.go") && !slices.Contains(dirs, path.Dir(file)) {
			dirs = append(dirs, path.Dir(file))
		}
	}
	// That module has no SQLite driver, which the sample server needs for a transactional method.
	if dirs = slices.DeleteFunc(dirs, func(dir string) bool { return dir == "examples/dataaccess" }); len(dirs) == 0 {
		t.Fatal("found no example")
	}
	for _, dir := range dirs {
		t.Run(strings.TrimPrefix(dir, "examples/"), func(t *testing.T) {
			t.Parallel()
			hold(t, filepath.Join(checkout.Root(t), dir))
		})
	}
}

// TestShapes does so for every rule of encoding/json, and shows that the tools
// can fail.
func TestShapes(t *testing.T) {
	t.Parallel()
	document, report := hold(t, "testdata/shapes")

	good := report.Exchanges[slices.IndexFunc(report.Exchanges, func(e sample.Exchange) bool { return e.Path == "/shapes.Shapes/Namesakes" })]
	var bad []sample.Exchange
	for _, reply := range []string{
		`{"result":{"IBAN":"x"}}`,
		`{"result":{"IBAN":null},"result2":{"Floor":1}}`,
		`{"result":{"IBAN":"x"},"result2":{"Floor":128}}`,
		`{"result":{"IBAN":"x"},"result2":{"Floor":1,"IBAN":"x"}}`,
	} {
		good.Reply = reply
		bad = append(bad, good)
	}
	broken := strings.Replace(string(document), `"in": "header"`, `"in": "heading"`, 1)
	faults := check(t, []byte(broken), bad)
	if !strings.HasPrefix(faults, "not valid OpenAPI") || strings.Count(faults, "\n") != 1+len(bad) {
		t.Errorf("want a fault in the document and one in each of %d replies, got:\n%s", len(bad), faults)
	}
}

// check returns what is wrong with a document and with the exchanges, a line each.
func check(t *testing.T, document []byte, exchanges []sample.Exchange) string {
	work := npm.New(t)
	work.Write(t, "check.js", []byte(checkout.Read(t, "cmd/dogen/internal/openapi/testdata/check.js")))
	work.Write(t, "openapi.json", document)
	work.Write(t, "exchanges.json", toJSON(t, exchanges))
	return work.Script(t, "check.js", "openapi.json", "exchanges.json")
}

// hold checks the document of the package in dir against the specification,
// against real exchanges, and by calling each method from TypeScript.
func hold(t *testing.T, dir string) ([]byte, sample.Report) {
	work := npm.New(t)
	program, document := documentOf(t, dir)
	pkg := program.Packages[0]
	pkg.Files = slices.DeleteFunc(pkg.Files, func(f *model.File) bool { return strings.HasSuffix(f.Path, "_test.go") })
	report := serve(t, pkg)
	if faults := check(t, document, report.Exchanges); faults != "" {
		t.Error(faults)
	}

	calls, want := callsOf(t, document, report)
	work.Write(t, "openapi.json", document)
	work.Write(t, "client.ts", render(t, "testdata/client.ts.tmpl", struct {
		URL   string
		Calls []call
	}{report.URL, calls}))
	work.Script(t, "node_modules/openapi-typescript/bin/cli.js", "openapi.json", "--output", "api.ts")
	work.Compile(t, "client.ts")
	got := work.Script(t, "client.js")
	if got != want {
		t.Errorf("the TypeScript client saw:\n%swant:\n%s", got, want)
	}
	t.Logf("%d exchanges; the TypeScript client saw:\n%s", len(report.Exchanges), got)
	return document, report
}

// call is a call for the TypeScript client to make.
type call struct {
	sample.Exchange
	Header string
}

// callsOf returns a call of each method, with the arguments that the stub sent,
// and what the document's policies say that the client will print.
func callsOf(t *testing.T, document []byte, report sample.Report) (calls []call, want string) {
	parsed := parse(t, document)
	for _, e := range report.Exchanges {
		if e.Scene != sample.Full || e.Status != http.StatusOK {
			continue
		}
		operation := parsed.Paths[e.Path].Post
		header := map[string]string{}
		for _, p := range operation.Parameters {
			if p.Required {
				header[p.Name] = "from-typescript"
			}
		}
		second := wire.Replayed
		if operation.Policy.Replay == "result" {
			second = "stored"
		} else if operation.Policy.Retryable {
			second = "ok"
		}
		calls, want = append(calls, call{e, string(toJSON(t, header))}), want+e.Path+" ok "+second+"\n"
	}
	for path := range parsed.Paths {
		delete(parsed.Paths, path+wire.SettleSuffix)
	}
	if len(calls) != len(parsed.Paths) {
		t.Fatalf("of %d methods, only these took sample values:\n%s", len(parsed.Paths), want)
	}
	return calls, want
}
