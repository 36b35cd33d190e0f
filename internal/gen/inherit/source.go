package inherit

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"strconv"

	"github.com/dogen/dogen/internal/gen/directive"
)

// A Locator returns the name and the Go files of the package with an import
// path, or nothing if it does not know them.
type Locator func(path string) (name string, files []string)

// source is the syntax of one package, read as far as it was needed.
type source struct {
	name, path string
	unparsed   map[string][]byte // by file name
	types      map[string]*decl
}

// decl is the declaration of a top-level type.
type decl struct {
	pkg        *source
	file       *ast.File
	directives *directive.File
	spec       *ast.TypeSpec
	doc        *ast.CommentGroup

	flattened *flattened // set once flatten has begun
}

func (d *decl) String() string { return d.pkg.name + "." + d.spec.Name.Name }

func (s *source) add(file *ast.File) {
	directives := directive.Scan(file)
	for _, top := range file.Decls {
		group, ok := top.(*ast.GenDecl)
		if !ok || group.Tok != token.TYPE {
			continue
		}
		for _, spec := range group.Specs {
			if spec := spec.(*ast.TypeSpec); s.types[spec.Name.Name] == nil {
				s.types[spec.Name.Name] = &decl{pkg: s, file: file, directives: directives, spec: spec, doc: directive.Doc(group, spec)}
			}
		}
	}
}

// lookup finds a type's declaration, parsing only files that mention its name.
func (r *Resolver) lookup(path, name string) *decl {
	s := r.sources[path]
	if s == nil {
		pkgName, files := r.locate(path)
		s = &source{name: pkgName, path: path, unparsed: map[string][]byte{}, types: map[string]*decl{}}
		r.sources[path] = s
		for _, file := range files {
			// What is wrong with a file is reported as a type that is not found.
			s.unparsed[file], _ = os.ReadFile(file)
		}
	}
	for filename, src := range s.unparsed {
		if s.types[name] == nil && bytes.Contains(src, []byte(name)) {
			delete(s.unparsed, filename)
			if file, err := parser.ParseFile(r.fset, filename, src, parser.ParseComments|parser.SkipObjectResolution); err == nil {
				s.add(file)
			}
		}
	}
	return s.types[name]
}

// embedded finds the declaration that a type expression in d names.
func (r *Resolver) embedded(d *decl, expr ast.Expr) *decl {
	if r.imported != nil {
		if summary := r.imported(expr); summary != nil {
			return summary.decl()
		}
	}
	switch expr := ast.Unparen(expr).(type) {
	case *ast.IndexExpr:
		return r.embedded(d, expr.X)
	case *ast.IndexListExpr:
		return r.embedded(d, expr.X)
	case *ast.SelectorExpr:
		if path, ok := r.ImportPath(d.file, types.ExprString(expr.X)); ok {
			return r.lookup(path, expr.Sel.Name)
		}
	case *ast.Ident:
		found := r.lookup(d.pkg.path, expr.Name)
		for _, spec := range d.file.Imports {
			if found == nil && expr.IsExported() && spec.Name != nil && spec.Name.Name == "." {
				found = r.lookup(PathOf(spec), expr.Name)
			}
		}
		return found
	}
	return nil
}

// ImportPath returns the path of the package that file imports as name. A
// blank or dot import counts under the package's own name, if no other does.
func (r *Resolver) ImportPath(file *ast.File, name string) (path string, ok bool) {
	for _, spec := range file.Imports {
		switch {
		case spec.Name != nil && spec.Name.Name == name, spec.Name == nil && r.packageName(PathOf(spec)) == name:
			return PathOf(spec), true
		case spec.Name != nil && (spec.Name.Name == "_" || spec.Name.Name == ".") && r.packageName(PathOf(spec)) == name:
			path, ok = PathOf(spec), true
		}
	}
	return path, ok
}

func (r *Resolver) packageName(path string) string {
	if s := r.sources[path]; s != nil {
		return s.name
	}
	name, _ := r.locate(path)
	return name
}

// PathOf returns the path that spec imports.
func PathOf(spec *ast.ImportSpec) string {
	path, _ := strconv.Unquote(spec.Path.Value) // a bad literal is a syntax error, reported as such
	return path
}
