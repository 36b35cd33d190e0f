package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sync/errgroup"

	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/testmodule"

	// Generated code runs against it, so a change there must void cached results.
	_ "github.com/dogen/dogen/runtime/stub"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"dogen": main})
}

// TestScripts runs each file in testdata/script. $WORK is the module
// example.com/m, and $ROOT is this checkout.
func TestScripts(t *testing.T) {
	root, module := checkout.Root(t), testmodule.New(t)
	shared := []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOTOOLCHAIN"}
	values := strings.Split(testmodule.Go(t, ".", append([]string{"env"}, shared...)...), "\n")
	dogen, err := exec.LookPath("dogen") // go vet wants a -vettool's path
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join(root, "testdata", "script"),
		Setup: func(env *testscript.Env) error {
			for i, name := range shared {
				env.Setenv(name, values[i])
			}
			env.Setenv("ROOT", root)
			env.Setenv("DOGEN", dogen)
			env.Vars = append(env.Vars, testmodule.Env...)
			return os.CopyFS(env.WorkDir, os.DirFS(module))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":       exits,
			"together":    together,
			"backdate":    backdate,
			"resave":      resave,
			"untouched":   untouched,
			"copyruntime": copyRuntime,
		},
	})
}

// exits CODE ARGS... runs dogen, which must exit with CODE.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err := ts.Exec("dogen", args[1:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("%s, want %s", got, args[0])
	}
}

// together N runs go generate ./... N times at once. Every run must succeed.
func together(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[0])
	ts.Check(err)
	var runs errgroup.Group
	for range n {
		cmd := exec.Command("go", "generate", "./...")
		cmd.Dir, cmd.Env = ts.MkAbs("."), append(os.Environ(), testmodule.Env...)
		runs.Go(func() error {
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%w\n%s", err, out)
			}
			return nil
		})
	}
	ts.Check(runs.Wait())
}

// backdate FILE... makes files look as if they were written long ago.
func backdate(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		ts.Check(os.Chtimes(ts.MkAbs(name), time.Time{}, time.Unix(1e9, 0)))
	}
}

// resave FORM FILE... saves files again as windows (a BOM and CRLF) or as utf16.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args[1:] {
		text := "\uFEFF" + strings.ReplaceAll(ts.ReadFile(name), "\n", "\r\n")
		out := bytes.NewBufferString(text)
		if args[0] == "utf16" {
			out.Reset()
			for _, unit := range utf16.Encode([]rune(text)) {
				out.Write([]byte{byte(unit), byte(unit >> 8)})
			}
		}
		ts.Check(os.WriteFile(ts.MkAbs(name), out.Bytes(), 0o666))
	}
}

// untouched FILE ARGS... runs dogen, which must succeed and not write to FILE.
func untouched(ts *testscript.TestScript, _ bool, args []string) {
	path, then := ts.MkAbs(args[0]), time.Unix(1e9, 0)
	ts.Check(os.Chtimes(path, then, then))
	ts.Check(ts.Exec("dogen", args[1:]...))
	info, err := os.Stat(path)
	ts.Check(err)
	if !info.ModTime().Equal(then) {
		ts.Fatalf("%s was written", args[0])
	}
}

// copyruntime DIR copies the runtime as a module with no requirements, for go
// commands that would want all of dogen's from the network.
func copyRuntime(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	for _, sub := range []string{"runtime", "internal"} {
		ts.Check(os.CopyFS(filepath.Join(dir, sub), os.DirFS(filepath.Join(ts.Getenv("ROOT"), sub))))
	}
	ts.Check(os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module github.com/dogen/dogen\n\ngo 1.26.0\n"), 0o666))
}
