package parser

import (
	"bytes"
	"cmp"
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/directive"
	"github.com/dogen/dogen/internal/gen/inherit"
	"github.com/dogen/dogen/internal/gen/model"
)

// folder is the Go files of one directory.
type folder struct {
	path    string // the import path
	copied  bool   // it is in the module cache or a vendor directory
	sources []*file
	outputs []*file // what dogen wrote before
}

// role says which package of its directory a file belongs to. Each role can
// use the declarations of those before it.
type role int

const (
	inPackage role = iota
	inTest
	inExternalTest
)

type file struct {
	path    string
	content []byte
	role    role
	built   bool // the go command picks it for this build

	syntax     *ast.File // nil until it is parsed
	syntaxErrs scanner.ErrorList
	annotated  []*ast.TypeSpec
}

func (l *loader) readFolder(p listing) (*folder, error) {
	f := &folder{path: p.ImportPath, copied: p.copied()}
	built := setOf(p.built())
	external := setOf(p.XTestGoFiles)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.built(), p.IgnoredGoFiles, outputsIn(p.Dir))))) {
		src := &file{path: filepath.Join(p.Dir, name), built: built[name]}
		var err error
		if src.content, err = os.ReadFile(src.path); removedOutput(src.path, err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if external[name] {
			src.role = inExternalTest
		} else if strings.HasSuffix(name, "_test.go") {
			src.role = inTest
		}
		if model.IsOutput(src.path, src.content) {
			f.outputs = append(f.outputs, src)
			continue
		}
		f.sources = append(f.sources, src)
		if directive.Mentioned(src.content) {
			l.scan(src)
		}
		// A file that cannot be read to its end may hide an annotated interface.
		if slices.Contains(p.InvalidGoFiles, name) || src.built && bytes.Contains(src.content, []byte("//do:")) {
			l.parse(src)
			l.checkSyntax(src)
		}
	}
	for _, src := range f.sources {
		switch {
		case len(src.annotated) == 0:
		case !src.built:
			l.checkOtherBuild(f, src)
		case p.predatesGenerics():
			l.warnf(src.syntax.Package, "generated code uses generics, which go %s in go.mod rules out; raise that line", p.Module.GoVersion)
		}
	}
	return f, nil
}

// removedOutput reports whether reading a file failed because another run of dogen
// has removed it since it was listed.
func removedOutput(path string, err error) bool {
	_, named := model.SourcePath(path)
	return named && errors.Is(err, os.ErrNotExist)
}

// inTheWay reports whether something that dogen did not write has an output's path.
// It reads the file afresh, since another run may have just written it.
func inTheWay(path string) bool {
	content, err := os.ReadFile(path)
	if removedOutput(path, err) {
		_, err = os.Readlink(path)
		return err == nil // a link to nothing
	}
	return !model.IsOutput(path, content)
}

// outputsIn returns the names of the files in dir that are named as outputs.
// A directory that cannot be read has none, and is the go command's to report.
func outputsIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if _, ok := model.SourcePath(name); ok && !entry.IsDir() && name[0] != '.' && name[0] != '_' {
			names = append(names, name)
		}
	}
	return names
}

// checkOtherBuild warns if an annotated file outside this build needs a run of
// its own. go generate -tags does not pass its tags on, so that is easy to miss.
func (l *loader) checkOtherBuild(f *folder, src *file) {
	const advice = "run dogen with the --tags or GOOS that include it"
	i := slices.IndexFunc(f.outputs, func(output *file) bool { return output.path == model.OutputPath(src.path) })
	if i >= 0 {
		if l.parse(f.outputs[i]); !l.builtWith(f.outputs[i], src) {
			l.warnf(src.syntax.Package, "%s lacks this file's build constraint; %s", filepath.Base(f.outputs[i].path), advice)
		}
	} else if !slices.Contains(l.conditions(src), "ignore") {
		l.warnf(src.annotated[0].Pos(), "%s is not generated, as this file is not in the build; %s", src.annotated[0].Name.Name, advice)
	}
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// scan finds a file's annotated types, and reports its wrong directives.
func (l *loader) scan(src *file) {
	l.parse(src)
	directives := directive.Scan(src.syntax)
	for _, decl := range src.syntax.Decls {
		if group, ok := decl.(*ast.GenDecl); ok && group.Tok == token.TYPE {
			for _, spec := range group.Specs {
				if spec := spec.(*ast.TypeSpec); directives.Annotated(spec) {
					src.annotated = append(src.annotated, spec)
				}
			}
		}
	}
	if src.built && len(directives.Problems) > 0 && l.checkSyntax(src) {
		for _, p := range directives.Problems {
			l.errorf(p.Pos, "%s", p.Message)
		}
	}
}

func (l *loader) parse(src *file) {
	if src.syntax == nil {
		var err error
		src.syntax, err = parser.ParseFile(l.fset, src.path, src.content, parser.ParseComments|parser.SkipObjectResolution|parser.AllErrors)
		errors.As(err, &src.syntaxErrs)
	}
}

// checkSyntax reports the first syntax error of a file that may have lost a
// declaration to it. Errors that stay inside a function's body do no harm.
func (l *loader) checkSyntax(src *file) bool {
	for _, err := range src.syntaxErrs {
		pos := src.syntax.FileStart + token.Pos(err.Pos.Offset)
		if !slices.ContainsFunc(src.syntax.Decls, func(decl ast.Decl) bool {
			fn, ok := decl.(*ast.FuncDecl)
			return ok && fn.Body != nil && fn.Body.Lbrace < pos && pos <= fn.Body.Rbrace && pos < src.syntax.FileEnd
		}) {
			l.diags.Errorf(src.syntaxErrs[0].Pos, "%s", src.syntaxErrs[0].Msg)
			return false
		}
	}
	return true
}

// files returns the built sources that have one of the roles.
func (f *folder) files(roles ...role) []*file {
	return slices.DeleteFunc(slices.Clone(f.sources), func(src *file) bool {
		return !src.built || !slices.Contains(roles, src.role)
	})
}

// needed returns the roles whose files must be type-checked.
func (f *folder) needed() []role {
	last := role(-1)
	for _, src := range f.sources {
		if src.built && len(src.annotated) > 0 {
			last = max(last, src.role)
		}
	}
	return []role{inPackage, inTest, inExternalTest}[:last+1]
}

func (f *folder) sourceOf(output *file) *file {
	path, _ := model.SourcePath(output.path)
	i, found := slices.BinarySearchFunc(f.sources, path, func(src *file, path string) int { return strings.Compare(src.path, path) })
	if !found {
		return nil
	}
	return f.sources[i]
}

// stale returns the outputs to remove. One whose source belongs to another
// build stays for as long as that source may have a directive.
func (f *folder) stale() []string {
	if f.copied {
		return nil
	}
	var paths []string
	for _, output := range f.outputs {
		if src := f.sourceOf(output); src == nil || len(src.annotated) == 0 && (src.built || len(src.syntaxErrs) == 0) {
			paths = append(paths, output.path)
		}
	}
	return paths
}

// newPackage returns a package with the names that generated code must avoid.
// It looks at the files of every build, so that the output is the same for all.
func (l *loader) newPackage(f *folder, pkgName, importPath string) *model.Package {
	pkg := &model.Package{Name: pkgName, Path: importPath, Copied: f.copied, Taken: map[string]bool{}, Imported: map[string]bool{}}
	for _, src := range f.sources {
		if src.syntax.Name.Name != pkgName {
			continue
		}
		for _, name := range src.declared() {
			pkg.Taken[name.Name] = true
		}
		for _, spec := range src.syntax.Imports {
			if spec.Name != nil {
				pkg.Imported[spec.Name.Name] = true
				continue
			}
			// What only tests and other builds import is not loaded.
			name, _ := l.locate(inherit.PathOf(spec))
			pkg.Imported[cmp.Or(name, path.Base(inherit.PathOf(spec)))] = true
		}
	}
	return pkg
}

// declared returns the names that a parsed file declares at the top level.
func (src *file) declared() []*ast.Ident {
	var names []*ast.Ident
	for _, decl := range src.syntax.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil {
				names = append(names, decl.Name)
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					names = append(names, spec.Name)
				case *ast.ValueSpec:
					names = append(names, spec.Names...)
				}
			}
		}
	}
	return names
}

func (src *file) usesCgo() bool {
	return slices.ContainsFunc(src.syntax.Imports, func(spec *ast.ImportSpec) bool { return inherit.PathOf(spec) == "C" })
}
