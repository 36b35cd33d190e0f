package parser

import (
	"context"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/packages"

	"github.com/dogen/dogen/internal/gen/model"
)

// A guess loads what one directory seems to import while the go command is still
// listing it, which is the usual case under go generate. It is used only if the
// listing then asks for the very same imports.
type guess struct {
	paths  []string
	cancel context.CancelFunc
	done   chan struct{}
	pkgs   []*packages.Package
	err    error
}

// startGuess returns nil unless patterns name one directory.
func (l *loader) startGuess(tags, patterns []string) *guess {
	dir := "."
	if len(patterns) > 0 {
		dir = patterns[0]
	}
	if len(patterns) > 1 || !build.IsLocalImport(dir) {
		return nil
	}
	sources := build.Default
	sources.BuildTags, sources.ReadDir = tags, readSources
	p, err := sources.ImportDir(filepath.Join(l.dir, dir), 0)
	if err != nil {
		return nil
	}
	paths := packagePaths(p.Imports)
	if len(paths) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(l.ctx)
	g := &guess{paths: paths, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(g.done)
		g.pkgs, g.err = l.loadPackages(ctx, nil, paths)
	}()
	return g
}

// readSources lists a directory without dogen's output.
func readSources(dir string) (infos []fs.FileInfo, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		_, isOutput := model.SourcePath(entry.Name())
		if info, err := entry.Info(); err == nil && !isOutput {
			infos = append(infos, info)
		}
	}
	return infos, err
}

// take returns the packages if the guess was right, and otherwise ends it.
func (g *guess) take(paths []string, overlay map[string][]byte) ([]*packages.Package, bool) {
	if g == nil || len(overlay) > 0 || !slices.Equal(g.paths, paths) {
		g.stop()
		return nil, false
	}
	<-g.done
	return g.pkgs, g.err == nil
}

func (g *guess) stop() {
	if g != nil {
		g.cancel()
		<-g.done
	}
}
