package importtest

import (
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/checkout"
)

// layers says what the non-test code of each layer may import: other layers, or
// single packages. A package's layer is the longest of these folders that holds it.
var layers = map[string][]string{
	"internal/shared": {"internal/shared"},

	"internal/gen": {"internal/shared", "internal/gen"},
	"parser":       {"internal/shared", "internal/gen"},
	"generator":    {"internal/shared", "internal/gen"},
	"vet":          {"internal/shared", "internal/gen", "vet"},
	"templates":    {"internal/shared", "internal/gen"},
	"cmd/dogenctl": {"internal/shared", "runtime"}, // what it can do, a user's program can
	"cmd/dogen":    {"internal/shared", "internal/gen", "parser", "generator", "vet", "templates", "cmd/dogen"},

	"runtime/internal": {"internal/shared", "runtime/internal", "runtime/ledger"},
	"runtime":          {"internal/shared", "runtime/internal", "runtime"},

	// These are written as a user's code is.
	"examples":                  {"runtime", "examples"},
	"bench":                     {"runtime", "examples", "bench", "internal/testkit"}, // it starts servers as tests do
	"templates/internal/wallet": {"runtime", "templates/internal/wallet"},

	"runtime/internal/store/sqlstore/storetest": {"internal/shared", "runtime", "runtime/internal"},

	"internal/testkit":    {"internal/shared", "internal/gen", "runtime", "internal/testkit"},
	"internal/systemtest": {"internal/shared", "runtime", "internal/testkit"},
}

func within(pkg, folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }

// layerOf returns the entry of layers that applies to a package, or "".
func layerOf(pkg string) (layer string) {
	for folder := range layers {
		if within(pkg, folder) && len(folder) > len(layer) {
			layer = folder
		}
	}
	return layer
}

// mayImport reports whether a file may import one of our packages. Both are paths
// from the root of the repository.
func mayImport(file, pkg string) bool {
	dir := path.Dir(file)
	if strings.HasSuffix(file, "_test.go") {
		return pkg == dir || !within(pkg, "internal/systemtest")
	}
	allowed := layers[layerOf(dir)]
	return slices.Contains(allowed, layerOf(pkg)) || slices.Contains(allowed, pkg)
}

// It reads the files itself, so that it sees every build tag and every module.
func TestImportsRunOneWay(t *testing.T) {
	root := checkout.Root(t)
	for _, file := range checkout.Files(t) {
		if path.Ext(file) != ".go" || strings.Contains("/"+file, "/testdata/") || strings.HasPrefix(file, ".") {
			continue
		}
		syntax, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, file), nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range syntax.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			if err != nil {
				t.Fatal(err)
			}
			if pkg, ours := strings.CutPrefix(imported, checkout.Module+"/"); ours && !mayImport(file, pkg) {
				t.Errorf("%s may not import %s; see the table of layers in this test", file, pkg)
			}
		}
	}
}

func TestWrongImportsAreRefused(t *testing.T) {
	for file, pkg := range map[string]string{
		"internal/shared/wire/a.go":     "internal/gen/model",
		"internal/gen/model/a.go":       "parser",
		"parser/a.go":                   "runtime/do",
		"cmd/dogen/a.go":                "templates/internal/wallet",
		"cmd/dogen/b.go":                "internal/testkit/sample",
		"runtime/do/a.go":               "internal/gen/model",
		"runtime/do/b.go":               "internal/testkit/probe",
		"runtime/do/a_test.go":          "internal/systemtest/compat",
		"runtime/internal/scope/a.go":   "runtime/do",
		"runtime/internal/scope/b.go":   "runtime/ledger/sqlite",
		"folder/in/no/layer/package.go": "runtime/do",
	} {
		if mayImport(file, pkg) {
			t.Errorf("%s is allowed to import %s", file, pkg)
		}
	}
}

// linked returns what a package links, other than the standard library.
func linked(t *testing.T, pkg string) []string {
	checkout.Files(t) // so that go test runs this again when any file has changed
	return strings.Fields(checkout.Shell{Dir: checkout.Root(t)}.Run(t, "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./"+pkg))
}

func TestTheCoreLinksOnlyTheStandardLibrary(t *testing.T) {
	for _, pkg := range []string{"runtime/do", "runtime/stub", "runtime/ledger"} {
		for _, dependency := range linked(t, pkg) {
			if !within(dependency, checkout.Module) {
				t.Errorf("%s links %s", pkg, dependency)
			}
		}
	}
}

// A list of the modules that are allowed also catches a driver that is new.
func TestTheCommandLinksNoDatabaseDriver(t *testing.T) {
	allowed := []string{checkout.Module, "golang.org/x", "github.com/dave/jennifer", "github.com/rogpeppe/go-internal", "github.com/spf13/pflag"}
	for _, dependency := range linked(t, "cmd/dogen") {
		if !slices.ContainsFunc(allowed, func(module string) bool { return within(dependency, module) }) {
			t.Errorf("cmd/dogen links %s; if that is no database driver, allow it here", dependency)
		}
	}
}
