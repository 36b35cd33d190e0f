package describe

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"

	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/gen/shape"
)

// sources finds the doc comments and positions of types, fields and errors. The
// type checker keeps no comments, nor the columns of what it imports, so this
// parses the files of the packages that turn out to be needed.
type sources struct {
	program *model.Program
	fset    *token.FileSet
	read    map[*types.Package]bool // not by path: one that is annotated and also imported is here twice
	found   map[types.Object]shape.Source
	err     error // of the first file that could not be read
}

func newSources(program *model.Program) *sources {
	return &sources{program: program, fset: token.NewFileSet(), read: map[*types.Package]bool{}, found: map[types.Object]shape.Source{}}
}

func (s *sources) of(obj types.Object) shape.Source {
	if pkg := obj.Pkg(); pkg != nil && !s.read[pkg] {
		s.read[pkg] = true
		for _, name := range s.program.GoFiles[pkg.Path()] {
			// The parser has reported the syntax errors that matter. Others cost a comment at most.
			if file, err := parser.ParseFile(s.fset, name, nil, parser.ParseComments|parser.SkipObjectResolution); file != nil {
				s.file(file, pkg.Scope())
			} else {
				s.err = cmp.Or(s.err, err)
			}
		}
	}
	if source, ok := s.found[obj]; ok {
		return source
	}
	return shape.Source{Name: obj.Name(), Pos: s.program.Fset.Position(obj.Pos())}
}

func (s *sources) add(obj types.Object, at ast.Node, doc *ast.CommentGroup) {
	if obj != nil {
		s.found[obj] = shape.Source{Name: obj.Name(), Doc: doc.Text(), Pos: s.fset.Position(at.Pos())}
	}
}

func (s *sources) file(file *ast.File, scope *types.Scope) {
	for _, decl := range file.Decls {
		group, ok := decl.(*ast.GenDecl)
		if !ok {
			continue
		}
		shared := group.Doc
		if len(group.Specs) > 1 {
			shared = nil
		}
		for _, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					s.add(scope.Lookup(name.Name), name, cmp.Or(spec.Doc, shared, spec.Comment))
				}
			case *ast.TypeSpec:
				if obj := scope.Lookup(spec.Name.Name); obj != nil {
					s.add(obj, spec, cmp.Or(spec.Doc, shared, spec.Comment))
					s.fields(spec.Type, obj.Type().Underlying())
				}
			}
		}
	}
}

// fields walks a type beside the expression that spells it.
func (s *sources) fields(expr ast.Expr, t types.Type) {
	var elem ast.Expr
	switch expr := expr.(type) {
	case *ast.StarExpr:
		elem = expr.X
	case *ast.ArrayType:
		elem = expr.Elt
	case *ast.MapType:
		elem = expr.Value
	case *ast.StructType:
		checked, ok := t.(*types.Struct)
		i := 0
		for _, field := range expr.Fields.List {
			for n := range max(1, len(field.Names)) {
				var at ast.Node = field
				if n > 0 {
					at = field.Names[n]
				}
				if ok && i < checked.NumFields() {
					s.add(checked.Field(i), at, cmp.Or(field.Doc, field.Comment))
					s.fields(field.Type, checked.Field(i).Type())
				}
				i++
			}
		}
	}
	if container, ok := t.(interface{ Elem() types.Type }); ok && elem != nil {
		s.fields(elem, container.Elem())
	}
}
