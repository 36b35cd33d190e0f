package openapi_test

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/dogen/dogen/cmd/dogen/internal/openapi"
	"github.com/dogen/dogen/internal/gen/describe"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/parser"
)

var update = flag.Bool("update", false, "write testdata/shapes.json anew")

func load(t *testing.T, dir string) *model.Program {
	t.Helper()
	program, err := parser.Load(t.Context(), parser.Config{Dir: dir})
	must(t, err)
	if program.Diagnostics.Failed() {
		t.Fatal(program.Diagnostics)
	}
	return program
}

func apiOf(t *testing.T, program *model.Program) *shape.API {
	t.Helper()
	api, err := describe.API(program)
	must(t, err)
	return api
}

func documentOf(t *testing.T, dir string) (*model.Program, []byte) {
	t.Helper()
	program := load(t, dir)
	document, err := openapi.Write(apiOf(t, program), openapi.Config{Version: "1.2.3", Servers: []string{"/rpc/"}})
	must(t, err)
	return program, document
}

func golden(t *testing.T) []byte {
	return []byte(checkout.Read(t, "cmd/dogen/internal/openapi/testdata/shapes.json"))
}

// parsed is what the tests read back from a document.
type parsed struct {
	Paths map[string]struct {
		Post struct {
			Parameters []struct {
				Name     string
				Required bool
			}
			Policy struct {
				Replay    string
				Retryable bool
			} `json:"x-dogen-policy"`
		}
	}
	Components struct {
		Responses map[string]struct{ Headers map[string]struct{} }
	}
}

func parse(t *testing.T, document []byte) (p parsed) {
	must(t, json.Unmarshal(document, &p))
	return p
}

// The tools show that a schema allows what is sent. This shows that it allows
// no more than it did, and keeps the names that clients are generated from.
func TestDocumentOfShapes(t *testing.T) {
	_, got := documentOf(t, "testdata/shapes")
	if *update {
		write(t, "testdata", "shapes.json", got)
	}
	if d := diff.Diff("want", golden(t), "got", got); d != nil {
		t.Errorf("if this is right, run the test with -update:\n%s", d)
	}
}

func TestRefusals(t *testing.T) {
	program := load(t, "testdata/shapes")
	shapes := program.Packages[0]
	inTest := &model.Package{Files: []*model.File{{Path: "shapes_test.go", Interfaces: shapes.Files[0].Interfaces}}}
	for want, packages := range map[string][]*model.Package{
		"no annotated interface outside test files":                           {inTest},
		"are both named shapes.Shapes on the wire; rename one with //do:name": {shapes, shapes},
	} {
		program.Packages = packages
		_, err := openapi.Write(apiOf(t, program), openapi.Config{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
