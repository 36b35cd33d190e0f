// Package testmodule makes temporary modules that depend on this checkout, in
// which tests generate code and run it.
package testmodule

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/checkout"
)

// Flags sets GOFLAGS. It keeps those of the test, so that what was compiled for
// the test is not compiled again.
var Flags = "GOFLAGS=" + os.Getenv("GOFLAGS") + " -buildvcs=false"

// Env keeps the go command off the network, and out of any workspace around it.
var Env = []string{"GOPROXY=off", Flags, "GOWORK=off"}

// New returns the directory of a new module, example.com/m.
func New(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	Init(t, dir, checkout.Root(t))
	return dir
}

// Init makes dir the module example.com/m. It gets the requirements of the
// checkout at root, as go mod tidy would give it, but without the network.
func Init(t testing.TB, dir, root string) {
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		Write(t, filepath.Join(dir, name), content)
	}
	Go(t, dir, "mod", "edit", "-module=example.com/m", "-require="+checkout.Module+"@v0.0.0", "-replace="+checkout.Module+"="+root)
}

// Write writes a file, and makes its directory.
func Write(t testing.TB, path string, content []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o666); err != nil {
		t.Fatal(err)
	}
}

// Go runs the go command in dir, which must succeed, and returns its output.
func Go(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), Env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}
