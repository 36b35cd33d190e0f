package testmodule

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/tools/txtar"

	"github.com/dogen/dogen/internal/gen/model"
)

var update = flag.Bool("update", false, "rewrite the .golden files of the cases in testdata")

// Case is an archive of sources that has been unpacked as a directory of a
// module, and what is expected of it.
type Case struct {
	Name   string // of the archive, and of its directory
	Dir    string
	golden string
}

// Unpack unpacks each archive in the folder into the module.
func Unpack(t testing.TB, module, folder string) []Case {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.txtar"))
	if len(paths) == 0 {
		t.Fatalf("no cases in %s", folder)
	}
	var cases []Case
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		stem := strings.TrimSuffix(path, ".txtar")
		c := Case{Name: filepath.Base(stem), Dir: filepath.Join(module, filepath.Base(stem)), golden: stem + ".golden"}
		for _, f := range archive.Files {
			Write(t, filepath.Join(c.Dir, f.Name), f.Data)
		}
		cases = append(cases, c)
	}
	return cases
}

// Holds returns the name within the case of a path in the module, if it is there.
func (c Case) Holds(path string) (string, bool) {
	name, ok := strings.CutPrefix(path, c.Dir+string(filepath.Separator))
	return filepath.ToSlash(name), ok
}

// Diagnostics prints those of the diagnostics that are in the case.
func (c Case) Diagnostics(all model.Diagnostics) []byte {
	var out []byte
	for _, d := range all {
		if name, ok := c.Holds(d.Pos.Filename); ok {
			d.Pos.Filename = name
			out = fmt.Appendln(out, d)
		}
	}
	return out
}

// Expect compares got with the case's golden file, or with -update rewrites it.
func (c Case) Expect(t testing.TB, got []byte) {
	t.Helper()
	if *update {
		Write(t, c.golden, got)
	}
	want, err := os.ReadFile(c.golden)
	if err != nil {
		t.Fatal(err)
	}
	if want = bytes.ReplaceAll(want, []byte("\r\n"), []byte("\n")); !bytes.Equal(got, want) {
		t.Errorf("if this change is right, run the test with -update:\n%s", diff.Diff(c.golden, want, "got", got))
	}
}
