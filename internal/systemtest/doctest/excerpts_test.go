package doctest

import (
	"go/build"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/markdown"
)

// checkedTestdata lists the testdata whose Go files a test type-checks.
var checkedTestdata = []string{"testdata/cart/", "vet/testdata/"}

// pages returns the README and the manual, by path.
func pages(t *testing.T) map[string]markdown.Page {
	found := map[string]markdown.Page{}
	for _, file := range checkout.Files(t) {
		if file == "README.md" || strings.HasPrefix(file, "docs/") && path.Ext(file) == ".md" {
			found[file] = markdown.Parse(checkout.Read(t, file))
		}
	}
	if len(found) == 0 {
		t.Fatal("found no page")
	}
	return found
}

func TestGoBlocksAreExcerptsOfCompiledFiles(t *testing.T) {
	sources := map[string][]string{}
	for _, file := range checkout.Files(t) {
		if isCompiled(t, file) {
			sources[file] = unindent(strings.Split(checkout.Read(t, file), "\n"))
		}
	}
	for name, page := range pages(t) {
		for _, block := range page.Blocks {
			if !strings.EqualFold(block.Language, "go") && block.Language != "golang" {
				continue
			}
			lines, nearest, most := unindent(block.Lines), "", 0
			for file, source := range sources {
				if n := matched(lines, source); n > most {
					nearest, most = file, n
				}
			}
			switch {
			case most == 0:
				t.Errorf("%s:%d: no compiled Go file has the start of this block", name, block.Line)
			case most < len(lines):
				t.Errorf("%s:%d: %s has the block up to this line, but not: %s", name, block.Line+1+most, nearest, lines[most])
			}
		}
	}
}

// isCompiled reports whether go test ./..., in whichever module holds the file,
// compiles it on Linux.
func isCompiled(t *testing.T, file string) bool {
	ignored := func(part string) bool { return part == "testdata" || part[0] == '_' || part[0] == '.' }
	checked := func(prefix string) bool { return strings.HasPrefix(file, prefix) }
	if path.Ext(file) != ".go" || slices.ContainsFunc(strings.Split(file, "/"), ignored) && !slices.ContainsFunc(checkedTestdata, checked) {
		return false
	}
	linux := build.Default
	linux.GOOS = "linux"
	built, err := linux.MatchFile(filepath.Split(filepath.Join(checkout.Root(t), file)))
	if err != nil {
		t.Fatal(err)
	}
	return built
}

func unindent(lines []string) []string {
	trimmed := make([]string, len(lines))
	for i, line := range lines {
		trimmed[i] = strings.TrimSpace(line)
	}
	return trimmed
}

const skip = "// ..."

// matched returns how many of a block's lines the source has. Each run of lines
// between two skips must stand there unbroken, and after the run before it.
func matched(block, source []string) int {
	done := 0
	for done < len(block) {
		run := block[done:]
		if end := slices.Index(run, skip); end >= 0 {
			run = run[:end]
		}
		at, longest := 0, 0
		for start := range source {
			n := 0
			for n < len(run) && start+n < len(source) && source[start+n] == run[n] {
				n++
			}
			if n > longest {
				at, longest = start, n
			}
		}
		if longest < len(run) {
			return done + longest
		}
		source, done = source[at+longest:], done+longest+1
	}
	return len(block)
}

func TestMatched(t *testing.T) {
	source := strings.Split("a,b,,c,a,d", ",")
	for block, want := range map[string]int{
		"a,b,,c":          4,
		"a,d":             2,
		"a,b,c":           2, // a blank line counts
		"a,// ...,c":      3,
		"// ...,b,// ...": 3,
		"c,// ...,b":      2, // out of order
		"d,// ...,d":      2,
		"x":               0,
	} {
		if got := matched(strings.Split(block, ","), source); got != want {
			t.Errorf("%s: matched %d lines, want %d", block, got, want)
		}
	}
}
