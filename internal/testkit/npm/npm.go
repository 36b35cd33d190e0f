// Package npm gives tests Node and the npm packages that testdata/npm pins. A test
// that needs them is skipped without them, or fails if CI=true.
package npm

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/testserver"
)

// A Workspace is a temporary folder of ES modules that can import the packages.
type Workspace struct {
	checkout.Shell
	Node string // the program's path
}

// New returns an empty workspace.
func New(t testing.TB) Workspace {
	t.Helper()
	node := testserver.Program(t, "node")
	modules := filepath.Join(checkout.Root(t), "testdata", "npm", "node_modules")
	if _, err := os.Stat(modules); err != nil {
		stop := t.Skip
		if os.Getenv("CI") == "true" {
			stop = t.Fatal
		}
		stop("the npm tools are not installed; run npm ci --prefix testdata/npm")
	}
	w := Workspace{checkout.Shell{Dir: t.TempDir(), Env: []string{"REDOCLY_TELEMETRY=off", "REDOCLY_SUPPRESS_UPDATE_NOTICE=true"}}, node}
	if err := os.Symlink(modules, filepath.Join(w.Dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	w.Write(t, "package.json", []byte(`{"type": "module"}`))
	return w
}

// Write writes a file at a path from the workspace, and makes its folder.
func (w Workspace) Write(t testing.TB, name string, content []byte) {
	t.Helper()
	path := filepath.Join(w.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o666); err != nil {
		t.Fatal(err)
	}
}

// Script returns what a script prints, and ends the test if it fails.
func (w Workspace) Script(t testing.TB, scriptAndArgs ...string) string {
	t.Helper()
	return w.Run(t, w.Node, scriptAndArgs...)
}

// Compile type-checks TypeScript files strictly, and writes JavaScript beside each.
func (w Workspace) Compile(t testing.TB, flagsAndFiles ...string) {
	t.Helper()
	w.Script(t, append([]string{"node_modules/typescript/bin/tsc", "--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"}, flagsAndFiles...)...)
}
