package parser

import (
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/dogen/dogen/internal/gen/inherit"
	"github.com/dogen/dogen/internal/gen/model"
)

// imports holds the packages that the annotated ones depend on, by import path.
type imports struct {
	typed   map[string]*packages.Package // those that were asked for
	all     map[string]*packages.Package // and their dependencies, for their files
	overlay map[string][]byte
	std     map[string][]string // paths by package name, once needed
}

// loadImports loads, in one go, all that the annotated packages import.
func (l *loader) loadImports(folders []*folder) error {
	l.imports = imports{typed: map[string]*packages.Package{}, all: map[string]*packages.Package{}, overlay: map[string][]byte{}}
	paths := map[string]bool{}
	for _, f := range folders {
		roles := f.needed()
		if len(roles) == 0 {
			continue
		}
		for _, src := range f.sources {
			l.parse(src)
		}
		for _, src := range f.files(roles...) {
			for _, spec := range src.syntax.Imports {
				if path := inherit.PathOf(spec); path != f.path {
					paths[path] = true
				}
			}
		}
	}
	return l.load(slices.Sorted(maps.Keys(paths))...)
}

// hideBrokenOutputs blanks the outputs of the user's packages if the go command
// could not make sense of one: old output keeps a package's old name, and its
// old imports, which may now close a cycle. It reports whether it hid any more.
// An overlay turns export data off, so it is kept for this case.
func (l *loader) hideBrokenOutputs(pkgs []*packages.Package) bool {
	own := slices.DeleteFunc(slices.Collect(packages.Postorder(pkgs)), func(p *packages.Package) bool {
		return p.Module == nil || (listing{Dir: p.Dir, ImportPath: p.PkgPath, Module: p.Module}).copied()
	})
	if !slices.ContainsFunc(own, isUnlisted) {
		return false
	}
	before := len(l.imports.overlay)
	for _, p := range own {
		for _, name := range outputsIn(p.Dir) {
			path := filepath.Join(p.Dir, name)
			if content, err := os.ReadFile(path); err == nil && model.IsOutput(path, content) {
				l.imports.overlay[path] = []byte("//go:build ignore\n\npackage ignore\n")
			}
		}
	}
	return len(l.imports.overlay) > before
}

// isUnlisted reports whether the go command gave up on p before compiling it.
// What the compiler says starts with "# " and the package.
func isUnlisted(p *packages.Package) bool {
	return slices.ContainsFunc(p.Errors, func(err packages.Error) bool {
		return err.Kind == packages.ListError && !strings.HasPrefix(err.Msg, "# ")
	})
}

func (l *loader) load(paths ...string) error {
	paths = slices.DeleteFunc(paths, func(path string) bool { return !isPackagePath(path) })
	if len(paths) == 0 {
		return nil
	}
	pkgs, err := packages.Load(&packages.Config{
		Context:    l.ctx,
		Dir:        l.dir,
		Env:        append(os.Environ(), l.env...),
		BuildFlags: l.flags,
		Fset:       l.fset,
		Overlay:    l.imports.overlay,
		ParseFile:  parseDeclarations,
		Mode:       packages.NeedName | packages.NeedFiles | packages.NeedModule | packages.NeedImports | packages.NeedTypes,
	}, paths...)
	if err != nil {
		return fmt.Errorf("loading imports: %w", err)
	}
	if l.hideBrokenOutputs(pkgs) {
		return l.load(paths...)
	}
	for _, p := range pkgs {
		l.imports.typed[p.PkgPath] = p
	}
	for p := range packages.Postorder(pkgs) {
		l.imports.all[p.PkgPath] = p
	}
	return nil
}

// isPackagePath reports whether the go command would take path for one package
// and not for a pattern.
func isPackagePath(path string) bool {
	return !slices.Contains([]string{"", "C", "all", "cmd", "std", "tool", "work"}, path) &&
		!build.IsLocalImport(path) && !strings.Contains(path, "...") && !strings.ContainsAny(path, "=@")
}

// parseDeclarations parses a file of an import that has no export data because
// it does not compile, as when its own output is missing or out of date.
func parseDeclarations(fset *token.FileSet, path string, src []byte) (*ast.File, error) {
	if model.IsOutput(path, src) {
		return parser.ParseFile(fset, path, src, parser.PackageClauseOnly)
	}
	return parser.ParseFile(fset, path, src, parser.SkipObjectResolution)
}

// importPackage returns the types of a package. It loads one that no source
// imports, which only //do:errors can name.
func (l *loader) importPackage(path string) (*types.Package, error) {
	if _, asked := l.imports.typed[path]; !asked {
		l.imports.typed[path] = nil
		if err := l.load(path); err != nil {
			return nil, err
		}
	}
	switch p := l.imports.typed[path]; {
	case p != nil && p.Name != "":
		return p.Types, nil
	case p != nil && len(p.Errors) > 0:
		return nil, errors.New(oneLine(p.Errors[0].Msg))
	}
	return nil, errors.New("no such package")
}

func (l *loader) locate(path string) (name string, files []string) {
	if p := l.imports.all[path]; p != nil {
		return p.Name, p.GoFiles
	}
	return "", nil
}

// goFiles returns, by import path, the files of the packages that were loaded or
// type-checked, without tests.
func (l *loader) goFiles(folders []*folder) map[string][]string {
	files := map[string][]string{}
	for path, p := range l.imports.all {
		files[path] = p.GoFiles
	}
	for _, f := range folders {
		var paths []string
		for _, src := range f.files(inPackage) {
			paths = append(paths, src.path)
		}
		files[f.path] = paths
	}
	return files
}

// filesOf parses the files of a loaded package.
func (l *loader) filesOf(path string) ([]*file, error) {
	_, paths := l.locate(path)
	var files []*file
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if removedOutput(path, err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if src := (&file{path: path, content: content}); !model.IsOutput(path, content) {
			l.parse(src)
			files = append(files, src)
		}
	}
	return files, nil
}

// dependsOn reports whether the loaded package at path imports target, at any
// remove.
func (l *loader) dependsOn(path, target string) bool {
	if p := l.imports.all[path]; p != nil {
		for dep := range packages.Postorder([]*packages.Package{p}) {
			if dep.PkgPath == target {
				return true
			}
		}
	}
	return false
}

// standard returns the paths of the standard library's packages called name.
func (l *loader) standard(name string) ([]string, error) {
	if l.imports.std == nil {
		listings, err := l.list("std")
		if err != nil {
			return nil, err
		}
		l.imports.std = map[string][]string{}
		for _, p := range listings {
			if mayImport("", p.ImportPath) && !strings.HasPrefix(p.ImportPath, "vendor/") {
				l.imports.std[p.Name] = append(l.imports.std[p.Name], p.ImportPath)
			}
		}
	}
	return l.imports.std[name], nil
}

// mayImport applies the go command's rule for internal packages.
func mayImport(importer, path string) bool {
	i := strings.LastIndex("/"+path+"/", "/internal/")
	return i < 0 || i > 0 && strings.HasPrefix(importer+"/", path[:i])
}
