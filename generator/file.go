package generator

import (
	"bytes"
	"go/format"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/dogen/dogen/internal/gen/model"
)

const (
	runtimePath = "github.com/dogen/dogen/runtime/"
	doPath      = runtimePath + "do"
	ledgerPath  = runtimePath + "ledger"
	stubPath    = runtimePath + "stub"
)

// file is an output being built. It names its own imports, as jennifer cannot
// see what they would clash with.
type file struct {
	*jen.File
	pkgPath string
	imports map[string]imported // by path
}

type imported struct {
	name    string // in this file
	pkgName string
}

func render(pkg *model.Package, src *model.File, services []*service, top *scope) ([]byte, error) {
	f := &file{File: jen.NewFile(pkg.Name), pkgPath: pkg.Path}
	header := model.Header
	if src.Constraint != "" {
		header += "\n\n//go:build " + src.Constraint
	}
	f.HeaderComment(header)
	f.nameImports(src, top)
	f.importBlock()
	f.Comment("// If this line does not compile, the dogen runtime is older than the generator.")
	f.Const().Id("_").Op("=").Add(f.qual(stubPath, "Version2"))
	copiesDocs := false
	for _, s := range services {
		s.file = f
		s.write()
		copiesDocs = copiesDocs || slices.ContainsFunc(s.Methods, func(m *model.Method) bool { return strings.Count(m.Doc, "\n") > 1 })
	}
	var out bytes.Buffer
	if err := f.Render(&out); err != nil {
		return nil, err
	}
	if copiesDocs {
		// gofmt can take a second pass to settle the lists and indents of a doc comment.
		return format.Source(out.Bytes())
	}
	return out.Bytes(), nil
}

// nameImports names all that the output imports. The packages of the user's
// types choose first, under the names that the source gives them.
func (f *file) nameImports(src *model.File, top *scope) {
	names := newScope(top)
	users := map[string]string{}
	standard := []string{"context", "time"}
	for _, iface := range src.Interfaces {
		var mentioned []types.Object
		for _, param := range iface.TypeParams {
			names.reserve(param.Obj().Name())
			mentioned = append(mentioned, model.Mentions(param.Constraint())...)
		}
		for _, m := range iface.Methods {
			mentioned = append(mentioned, model.Mentions(m.Func.Type())...)
			if m.Policy.Isolation != 0 {
				standard = append(standard, "database/sql")
			}
		}
		for _, e := range iface.Errors {
			mentioned = append(mentioned, e.Object)
		}
		for _, obj := range mentioned {
			// Fields and methods have no parent, and are not qualified.
			if pkg := obj.Pkg(); pkg != nil && pkg.Path() != f.pkgPath && obj.Parent() != nil {
				users[pkg.Path()] = pkg.Name()
			}
		}
	}
	f.imports = map[string]imported{}
	add := func(importPath, pkgName string, choices ...string) {
		if _, done := f.imports[importPath]; !done {
			f.imports[importPath] = imported{names.pick(choices...), pkgName}
		}
	}
	paths := slices.Sorted(maps.Keys(users))
	for _, p := range paths {
		if alias := src.ImportNames[p]; alias != "" {
			add(p, users[p], alias)
		}
	}
	for _, p := range paths {
		parent := path.Base(path.Dir(p))
		if isStandard(p) {
			parent = "std"
		}
		add(p, users[p], users[p], parent+users[p])
	}
	for _, p := range standard {
		add(p, path.Base(p), path.Base(p), "std"+path.Base(p))
	}
	for _, p := range []string{doPath, ledgerPath, stubPath} {
		add(p, path.Base(p), path.Base(p), "dogen"+path.Base(p))
	}
}

// importBlock writes the imports, with the standard library's apart.
func (f *file) importBlock() {
	var groups [2][]jen.Code
	for _, p := range slices.Sorted(maps.Keys(f.imports)) {
		spec := jen.Lit(p)
		if imp := f.imports[p]; imp.name != imp.pkgName || imp.name != path.Base(p) {
			spec = jen.Id(imp.name).Lit(p)
		}
		if isStandard(p) {
			groups[0] = append(groups[0], spec)
		} else {
			groups[1] = append(groups[1], spec)
		}
	}
	f.Id("import").Defs(slices.Concat(groups[0], []jen.Code{jen.Empty()}, groups[1])...)
	f.Line()
}

func isStandard(importPath string) bool {
	first, _, _ := strings.Cut(importPath, "/")
	return !strings.Contains(first, ".")
}

// qual refers to a name in a package, which may be the output's own.
func (f *file) qual(importPath, name string) *jen.Statement {
	if importPath == f.pkgPath {
		return jen.Id(name)
	}
	return jen.Id(f.imports[importPath].name).Dot(name)
}

// typ spells a type as its source does, aliases included.
func (f *file) typ(t types.Type) *jen.Statement {
	return jen.Id(types.TypeString(t, func(p *types.Package) string { return f.imports[p.Path()].name }))
}

// importNames returns the names that the imports have in the file.
func (f *file) importNames(paths ...string) []string {
	var names []string
	for _, p := range paths {
		names = append(names, f.imports[p].name)
	}
	return names
}

// lines is a list in brackets with an item on each line.
func lines(open, end string, items ...jen.Code) *jen.Statement {
	return jen.Custom(jen.Options{Open: open, Close: end, Separator: ",", Multi: true}, items...)
}
