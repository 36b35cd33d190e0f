// Package starter implements dogen init: it copies a small example service into a
// user's module, and makes that module depend on dogen.
package starter

import (
	"context"
	"errors"
	"fmt"
	"go/format"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/module"

	"github.com/dogen/dogen/generator"
	"github.com/dogen/dogen/parser"
	"github.com/dogen/dogen/templates"
)

const (
	// Name is the name of the starter's package, and of its default folder.
	Name = "wallet"

	home = "internal/" + Name // within templates.Starter
)

// Write copies the service into dir, an absolute path in m, and generates its
// stub. It returns the files that it made. If it fails, it leaves none.
func (m *Module) Write(ctx context.Context, dir string) (written []string, err error) {
	files, err := m.render(dir)
	if err != nil {
		return nil, err
	}
	if err := checkNoGoFiles(files); err != nil {
		return nil, err
	}
	made := missing(filepath.Join(dir, "server"))
	defer func() {
		if err != nil {
			for _, name := range slices.Concat(written, made) {
				_ = os.Remove(name) // the first failure is the one to report
			}
		}
	}()
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return written, err
		}
		written = append(written, name)
		if err := os.WriteFile(name, content, 0o666); err != nil {
			return written, err
		}
	}
	stubs, err := generate(ctx, dir)
	return slices.Sorted(slices.Values(append(written, stubs...))), err
}

// render returns the content of each file of the copy, by its path.
func (m *Module) render(dir string) (map[string][]byte, error) {
	rel, err := filepath.Rel(m.dir, dir)
	if err != nil {
		return nil, err
	}
	importPath := path.Join(m.file.Module.Mod.Path, filepath.ToSlash(rel))
	if err := module.CheckImportPath(importPath); err != nil {
		return nil, fmt.Errorf("%w; name another folder", err)
	}
	name, spec := packageName(importPath), strconv.Quote(importPath)
	if name != Name {
		spec = Name + " " + spec // the server may have an import or a variable of that name
	}
	rename := strings.NewReplacer(
		"package "+Name, "package "+name,
		"Package "+Name, "Package "+name,
		strconv.Quote(dogenModule+"/templates/"+home), "\n"+spec,
	)
	files := map[string][]byte{}
	return files, fs.WalkDir(templates.Starter, home, func(from string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		text, err := templates.Starter.ReadFile(from)
		if err == nil {
			files[filepath.Join(dir, strings.TrimPrefix(from, home))], err = format.Source([]byte(rename.Replace(string(text))))
		}
		return err
	})
}

var notInName = regexp.MustCompile(`[^a-z0-9]`)

// packageName returns the customary name of the package at an import path, or
// the starter's own where there is none.
func packageName(importPath string) string {
	unversioned, _, _ := module.SplitPathVersion(importPath)
	name := notInName.ReplaceAllString(strings.ToLower(path.Base(unversioned)), "")
	if !token.IsIdentifier(name) || name == "main" || name == "documentation" { // go/build ignores the last
		return Name
	}
	return name
}

// checkNoGoFiles refuses a folder that has any Go file, since even one of another
// name could clash with the copy.
func checkNoGoFiles(files map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entries, err := os.ReadDir(filepath.Dir(name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, e := range entries {
			if strings.EqualFold(filepath.Ext(e.Name()), ".go") {
				return fmt.Errorf("%s already has Go files, and init overwrites nothing; name another folder, as in dogen init billing", filepath.Dir(name))
			}
		}
	}
	return nil
}

// missing returns dir and its parents, as far as they do not exist.
func missing(dir string) (dirs []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

func generate(ctx context.Context, dir string) (written []string, err error) {
	program, err := parser.Load(ctx, parser.Config{Dir: dir})
	if err != nil {
		return nil, err
	}
	if program.Diagnostics.Failed() {
		return nil, fmt.Errorf("generating the stub: %v", program.Diagnostics)
	}
	changes, err := generator.Plan(program)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		written = append(written, c.Path)
	}
	return written, generator.Apply(changes)
}
