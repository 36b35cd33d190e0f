package typescript_test

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dogen/dogen/cmd/dogen/internal/typescript"
	"github.com/dogen/dogen/internal/gen/describe"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/npm"
	"github.com/dogen/dogen/parser"
)

// strictest holds the checks that a user's tsconfig may add to --strict.
var strictest = []string{
	"--noUncheckedIndexedAccess", "--exactOptionalPropertyTypes", "--noImplicitOverride", "--noImplicitReturns", "--noUnusedLocals",
	"--noUnusedParameters", "--noPropertyAccessFromIndexSignature", "--noFallthroughCasesInSwitch", "--erasableSyntaxOnly",
	"--verbatimModuleSyntax", "--isolatedModules", "--declaration",
}

// TestClient compiles all the TypeScript in one run, since that is what takes the time.
func TestClient(t *testing.T) {
	work := npm.New(t)
	must(t, os.CopyFS(work.Dir, os.DirFS("testdata/drivers")))
	work.Write(t, "client.ts", clientOf(t, load(t, checkout.Root(t), "./internal/testkit/probe", "./internal/testkit/files")))
	cases := writeCases(t, work)
	files, err := filepath.Glob(filepath.Join(work.Dir, "*.ts"))
	must(t, err)
	work.Compile(t, slices.Concat(strictest, files)...)

	t.Run("cases", func(t *testing.T) { cases.check(t, work) })
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) {
			run := h.start(t, work)
			t.Run("faults", func(t *testing.T) { testFaults(t, h, run) })
			t.Run("fetch hook", func(t *testing.T) { testAHooksOtherRequestIsNoProof(t, run) })
			t.Run("values", func(t *testing.T) { testValues(t, run) })
			t.Run("streams", func(t *testing.T) { testStreams(t, h, run) })
		})
	}
}

func load(t *testing.T, dir string, patterns ...string) *model.Program {
	program, err := parser.Load(t.Context(), parser.Config{Dir: dir}, patterns...)
	must(t, err)
	for _, d := range program.Diagnostics {
		if (model.Diagnostics{d}).Failed() {
			t.Fatal(d)
		}
	}
	return program
}

func clientOf(t *testing.T, program *model.Program) []byte {
	api, err := describe.API(program)
	must(t, err)
	client, err := typescript.Write(api)
	must(t, err)
	return client
}

// serve starts a script that prints one line when it is ready, and that ends with its
// standard input. It returns that line.
func serve(t *testing.T, work npm.Workspace, scriptAndArgs ...string) string {
	cmd := work.Command(t, work.Node, scriptAndArgs...)
	cmd.Stderr = t.Output()
	stdin, err := cmd.StdinPipe()
	must(t, err)
	cmd.Cancel = stdin.Close // so that it ends what it has started
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // its error is the test's cancelled context
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err == io.EOF { //nolint:errorlint // bufio returns it bare
		t.Fatalf("%s ended before it was ready", scriptAndArgs[0])
	}
	must(t, err)
	return line[:len(line)-1]
}

func toJSON[V any](t *testing.T, value V) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return text
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
