package compat

import (
	"archive/zip"
	"bufio"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/testmodule"
)

// releasedCommit is the release that today's code must work with.
const releasedCommit = "8d9fed036e8dfe744d12cddfab950f7cd3c866e6"

// extractRelease returns a folder that holds the files of the released commit.
func extractRelease(t *testing.T) string {
	git := checkout.Shell{Dir: checkout.Root(t)}
	if out, err := git.Command(t, "git", "cat-file", "-e", releasedCommit).CombinedOutput(); err != nil {
		t.Skipf("this test needs git, and a clone whose history has the released commit %.7s: %v %s", releasedCommit, err, out)
	}
	archive := strings.NewReader(git.Run(t, "git", "archive", "--format=zip", "-0", releasedCommit))
	files, err := zip.NewReader(archive, archive.Size())
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, files))
	return dir
}

func buildPeer(t *testing.T, source string) string { return buildProgram(t, source, "testdata/peer") }

// buildProgram generates and builds the program in folder with the dogen whose source
// is in the folder source, and returns the program's path. Third-party modules are at
// today's versions, so nothing is downloaded and only dogen is compiled again.
func buildProgram(t *testing.T, source, folder string) string {
	dir := testmodule.New(t)
	testmodule.Go(t, dir, "mod", "edit", "-replace="+checkout.Module+"="+source)
	must(t, os.CopyFS(dir, os.DirFS(folder)))
	testmodule.Go(t, dir, "run", checkout.Module+"/cmd/dogen", ".")
	program := filepath.Join(dir, "peer.exe") // Windows needs the suffix
	testmodule.Go(t, dir, "build", "-ldflags=-s -w", "-o", program, ".")
	return program
}

// startPeer runs a peer until the test ends, and returns its URL. ledger is a
// PostgreSQL URL or the path of an SQLite file.
func startPeer(t *testing.T, program, ledger, testURL string) string {
	var log bytes.Buffer
	cmd := checkout.Shell{}.Command(t, program, ledger, testURL)
	cmd.Stderr = &log
	_, err := cmd.StdinPipe() // closes if this process dies, which ends the peer
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it was killed
		if t.Failed() {
			t.Logf("%s logged:\n%s", program, &log)
		}
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("the peer did not start: %v", err)
	}
	return strings.TrimSpace(url)
}
