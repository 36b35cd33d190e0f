package starter_test

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/markdown"
	"github.com/dogen/dogen/internal/testkit/testmodule"
	"github.com/dogen/dogen/internal/testkit/testserver"
)

const release = "v0.1.0"

// TestGettingStarted follows docs/guides/start.md in each of its three ways, outside
// the checkout.
func TestGettingStarted(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds dogen from a module cache of its own")
	}
	sh := testserver.Program(t, "sh")
	page := markdown.Parse(checkout.Read(t, "docs/guides/start.md"))
	block := func(anchor, language string) string {
		i := slices.IndexFunc(page.Blocks, func(b markdown.Block) bool { return b.Anchor == anchor && b.Language == language })
		if i < 0 {
			t.Fatalf("docs/guides/start.md has no %s block under #%s", language, anchor)
		}
		return strings.Join(page.Blocks[i].Lines, "\n") + "\n"
	}
	env, private := publish(t), block("fetching-dogen-with-git", "sh")

	for _, way := range []struct{ anchor, prelude, inGoMod string }{
		{"as-a-tool", private, checkout.Module + " " + release},
		{"with-an-installed-binary", private, checkout.Module + " " + release},
		{"from-a-clone", "", "replace " + checkout.Module + " => " + checkout.Root(t)},
	} {
		t.Run(way.anchor, func(t *testing.T) {
			bin := t.TempDir()
			shell := checkout.Shell{Dir: t.TempDir(), Env: append(slices.Clip(env), "GOBIN="+bin, "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))}
			script := func(anchor string) []string { return []string{"-ec", way.prelude + block(anchor, "sh")} }
			shell.Run(t, sh, script("add-dogen-to-a-module")...)
			shell.Dir = filepath.Join(shell.Dir, "shop")

			equal(t, shell.Run(t, sh, script(way.anchor)...), block("what-init-writes", "text"))
			contains(t, read(t, shell.Dir, "go.mod"), way.inGoMod)

			// go generate has to bring the stub back, and as init wrote it.
			stub := read(t, shell.Dir, "wallet/wallet.dogen.go")
			must(t, os.Remove(filepath.Join(shell.Dir, "wallet/wallet.dogen.go")))
			contains(t, shell.Run(t, sh, script("generate-and-test")...), "ok  \texample.com/shop/wallet")
			equal(t, read(t, shell.Dir, "wallet/wallet.dogen.go"), stub)

			if way.anchor == "as-a-tool" {
				testserver.Program(t, "curl")
				elsewhere := strings.NewReplacer("127.0.0.1:8080", testserver.FreeAddr(t))
				goRun(t, shell, elsewhere.Replace(block("serve-it", "sh")))
				equal(t, shell.Run(t, sh, "-ec", elsewhere.Replace(block("call-it-twice", "sh"))), block("call-it-twice", "text"))
			}
		})
	}
}

// The README's steps are tested by being those of docs/guides/start.md.
func TestReadmeGivesTheSameSteps(t *testing.T) {
	tested := strings.Split(checkout.Read(t, "docs/guides/start.md"), "\n")
	for _, block := range markdown.Parse(checkout.Read(t, "README.md")).Blocks {
		if !strings.Contains(strings.Join(block.Lines, "\n"), "dogen init") {
			continue
		}
		for _, line := range block.Lines {
			commands, _, _ := strings.Cut(line, "#")
			for command := range strings.SplitSeq(commands, "&&") {
				if !slices.ContainsFunc(tested, func(step string) bool { return strings.Contains(step, strings.TrimSpace(command)) }) {
					t.Errorf("README.md:%d: docs/guides/start.md has no step %q", block.Line, command)
				}
			}
		}
	}
}

// publish commits the working tree to a new repository, and returns an
// environment in which nothing else can be fetched but what dogen requires.
//
// It has a module cache of its own, which no later run sees, and the real cache
// is its proxy.
func publish(t *testing.T) []string {
	root, remote := checkout.Root(t), t.TempDir()
	for _, file := range checkout.Files(t) {
		testmodule.Write(t, filepath.Join(remote, file), []byte(read(t, root, file)))
	}
	here := checkout.Shell{Dir: root}
	here.Run(t, "go", "mod", "download")
	downloads := filepath.Join(strings.TrimSpace(here.Run(t, "go", "env", "GOMODCACHE")), "cache", "download")
	// Unlike a folder's "not found", a refusal stops the go command.
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(refusing.Close)
	env := []string{
		"CLONE=" + root, "REMOTE=" + fileURL(remote), "no_proxy=*",
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOMODCACHE=" + t.TempDir(), "GOPROXY=" + fileURL(downloads) + "," + refusing.URL, "GOSUMDB=off",
		testmodule.Flags + " -modcacherw", "GOWORK=off",
	}
	git, shell := testserver.Program(t, "git"), checkout.Shell{Dir: remote, Env: env}
	shell.Run(t, git, "init")
	shell.Run(t, git, "add", ".")
	shell.Run(t, git, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "The working tree")
	shell.Run(t, git, "tag", release)
	return env
}

// goRun does what a go run command does, until the test ends, and waits for the
// first line of its log. Killing go run itself would leave its child behind.
func goRun(t *testing.T, shell checkout.Shell, command string) {
	args, ok := strings.CutPrefix(command, "go run ")
	if !ok {
		t.Fatalf("%q is no go run", command)
	}
	words, binary := strings.Fields(args), filepath.Join(t.TempDir(), "server.exe")
	shell.Run(t, "go", "build", "-o", binary, words[0])
	server := shell.Command(t, binary, words[1:]...)
	log, err := server.StderrPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it was killed
	line, err := bufio.NewReader(log).ReadString('\n')
	must(t, err)
	contains(t, line, "serving")
}

func fileURL(dir string) string { return "file:///" + strings.TrimPrefix(filepath.ToSlash(dir), "/") }

func read(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(content)
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got:\n%s\nwant it to hold: %s", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
