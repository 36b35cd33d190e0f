package generator_test

import (
	"bytes"
	"fmt"
	"go/format"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/dogen/dogen/generator"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/testkit/testmodule"
	"github.com/dogen/dogen/parser"

	// Generated code runs against it, so a change there must void cached results.
	_ "github.com/dogen/dogen/runtime/stub"
)

// TestCases generates each archive in testdata/accept, compares the warnings
// and the output with its golden file, and runs its Check function.
func TestCases(t *testing.T) {
	t.Parallel()
	module := newModule(t)
	cases := testmodule.Unpack(t, module, "../testdata/accept")
	program, changes := generate(t, module)
	var names []string
	for _, c := range cases {
		names = append(names, c.Name)
		got := &txtar.Archive{Comment: c.Diagnostics(program.Diagnostics)}
		for _, change := range changes {
			if name, ok := c.Holds(change.Path); ok {
				got.Files = append(got.Files, txtar.File{Name: name, Data: change.New})
			}
		}
		c.Expect(t, txtar.Format(got))
	}
	runChecks(t, module, names)
}

func newModule(t *testing.T) string {
	module := testmodule.New(t)
	if err := os.CopyFS(filepath.Join(module, "kit"), os.DirFS("../testdata/kit")); err != nil {
		t.Fatal(err)
	}
	return module
}

func plan(t *testing.T, module string) (*model.Program, []generator.Change) {
	t.Helper()
	program, err := parser.Load(t.Context(), parser.Config{Dir: module}, "./...")
	if err != nil {
		t.Fatal(err)
	}
	changes, err := generator.Plan(program)
	if err != nil {
		t.Fatalf("%v: %v", err, program.Diagnostics)
	}
	return program, changes
}

// generate writes the module's output, and checks that neither gofmt nor a
// second run would change it.
func generate(t *testing.T, module string) (*model.Program, []generator.Change) {
	program, changes := plan(t, module)
	if err := generator.Apply(changes); err != nil {
		t.Fatal(err)
	}
	for _, c := range changes {
		if formatted, err := format.Source(c.New); err != nil || !bytes.Equal(formatted, c.New) {
			t.Errorf("gofmt changes %s (%v)", c.Path, err)
		}
	}
	if _, again := plan(t, module); len(again) > 0 {
		t.Errorf("a second run changes %s", again[0].Path)
	}
	return program, changes
}

// runChecks vets the module, and runs the Check function of each package from
// one test binary, since linking is what takes the time.
func runChecks(t *testing.T, module string, pkgs []string) {
	var imports, calls strings.Builder
	for i, name := range pkgs {
		fmt.Fprintf(&imports, "import p%d %q\n", i, "example.com/m/"+name)
		fmt.Fprintf(&calls, "t.Run(%q, p%d.Check)\n", name, i)
	}
	testmodule.Write(t, filepath.Join(module, "all_test.go"),
		fmt.Appendf(nil, "package m\nimport \"testing\"\n%sfunc Test(t *testing.T) {\n%s}\n", &imports, &calls))
	out := testmodule.Go(t, module, "test", "-v", "-vet=off", "-count=1", ".")
	if passed := strings.Count(out, "--- PASS: Test/"); passed != len(pkgs) {
		t.Errorf("%d of %d checks passed:\n%s", passed, len(pkgs), out)
	}
	testmodule.Go(t, module, "vet", "./...")
}

func TestPlanSparesOtherFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mine.dogen.go")
	testmodule.Write(t, path, []byte("package p\n"))
	if changes, err := generator.Plan(&model.Program{Stale: []string{path}}); err == nil {
		t.Errorf("Plan = %v, want an error", changes)
	}
}

func TestPlanRefusesErrors(t *testing.T) {
	if changes, err := generator.Plan(&model.Program{Diagnostics: model.Diagnostics{{Message: "wrong"}}}); err == nil {
		t.Errorf("Plan = %v, want an error", changes)
	}
}

func TestApplyChangesNothingIfAWriteFails(t *testing.T) {
	dir := t.TempDir()
	kept := filepath.Join(dir, "a.dogen.go")
	testmodule.Write(t, kept, []byte("old"))
	err := generator.Apply([]generator.Change{
		{Path: kept, New: []byte("new")},
		{Path: filepath.Join(dir, "missing", "b.dogen.go"), New: []byte("new")},
	})
	content, _ := os.ReadFile(kept)
	entries, _ := os.ReadDir(dir)
	if err == nil || string(content) != "old" || len(entries) != 1 {
		t.Errorf("error %v, content %q, files %v; want an error and the old file alone", err, content, entries)
	}
}
