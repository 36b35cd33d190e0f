// Package generator writes the Go code for the interfaces that package parser
// found: a stub, which is the client, and a dispatcher, which is the server.
package generator

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dogen/dogen/internal/gen/model"
)

// Change is a generated file that differs from what is on disk.
type Change struct {
	Path string
	Old  []byte // nil if there is no such file yet; line ends are LF, whatever they are on disk
	New  []byte // nil if the file is to be removed
}

// Plan generates the code for program, and returns the changes that would
// bring the disk up to date. It writes nothing. It fails if the program has
// errors, or if a file that dogen did not write would be lost.
func Plan(program *model.Program) ([]Change, error) {
	if program.Diagnostics.Failed() {
		return nil, errors.New("the source has errors")
	}
	outputs := make([][]Change, len(program.Packages))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, pkg := range program.Packages {
		group.Go(func() (err error) {
			outputs[i], err = generate(pkg)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	wanted := slices.Concat(outputs...)
	for _, path := range program.Stale {
		wanted = append(wanted, Change{Path: path})
	}

	var changes []Change
	for _, c := range wanted {
		old, err := os.ReadFile(c.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case !model.IsOutput(c.Path, old):
			return nil, fmt.Errorf("%s is in the way, and dogen did not write it; rename or remove it", c.Path)
		default:
			// A checkout or an editor on Windows does not make a file out of date.
			c.Old = bytes.ReplaceAll(bytes.TrimPrefix(old, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
		}
		if !bytes.Equal(c.Old, c.New) {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// generate returns the output for each file of pkg.
func generate(pkg *model.Package) ([]Change, error) {
	if pkg.Copied {
		return nil, fmt.Errorf("%s is a dependency, in the module cache or vendored; run dogen in its own module", pkg.Path)
	}
	top := packageScope(pkg)
	// A file's imports must avoid the top-level names of every file.
	services := make([][]*service, len(pkg.Files))
	for i, src := range pkg.Files {
		for _, iface := range src.Interfaces {
			services[i] = append(services[i], newService(iface, pkg, top))
		}
	}
	var outputs []Change
	for i, src := range pkg.Files {
		content, err := render(pkg, src, services[i], top)
		if err != nil {
			return nil, fmt.Errorf("generating from %s: %w", src.Path, err)
		}
		outputs = append(outputs, Change{Path: model.OutputPath(src.Path), New: content})
	}
	return outputs, nil
}
