package openapi

import (
	"cmp"
	"context"
	"fmt"
	"go/ast"
	"go/doc/comment"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// comments gives schemas the doc comments of their types, fields and errors.
// The type checker keeps none, so it reads the source of the packages that turn
// out to be needed.
type comments struct {
	wanted   map[types.Object][]*schema
	packages []*types.Package
}

func (c *comments) want(obj types.Object, s *schema) {
	if c.wanted == nil {
		c.wanted = map[types.Object][]*schema{}
	}
	c.wanted[obj] = append(c.wanted[obj], s)
	if pkg := obj.Pkg(); pkg != nil && !slices.Contains(c.packages, pkg) {
		c.packages = append(c.packages, pkg)
	}
}

func (c *comments) fill(ctx context.Context, cfg Config) error {
	if len(c.packages) == 0 {
		return nil
	}
	var paths []string
	for _, pkg := range c.packages {
		paths = append(paths, pkg.Path())
	}
	listed, err := packages.Load(&packages.Config{
		Context: ctx, Dir: cfg.Dir, Mode: packages.NeedName | packages.NeedFiles,
		BuildFlags: []string{"-tags=" + strings.Join(cfg.Tags, ",")},
	}, paths...)
	if err != nil {
		return fmt.Errorf("finding doc comments: %w", err)
	}
	for _, p := range listed {
		for _, name := range p.GoFiles {
			// The parser has reported the errors that matter. Others cost a comment at most.
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
			if file == nil {
				return err
			}
			// One that is annotated and also imported has been type-checked twice.
			for _, pkg := range c.packages {
				if pkg.Path() == p.PkgPath {
					c.file(file, pkg.Scope())
				}
			}
		}
	}
	return nil
}

func (c *comments) file(file *ast.File, scope *types.Scope) {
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
					c.describe(scope.Lookup(name.Name), cmp.Or(spec.Doc, shared, spec.Comment))
				}
			case *ast.TypeSpec:
				if obj := scope.Lookup(spec.Name.Name); obj != nil {
					c.describe(obj, cmp.Or(spec.Doc, shared, spec.Comment))
					c.fields(spec.Type, obj.Type().Underlying())
				}
			}
		}
	}
}

// fields walks a type beside the expression that spells it.
func (c *comments) fields(expr ast.Expr, t types.Type) {
	var elem ast.Expr
	switch expr := expr.(type) {
	case *ast.StarExpr:
		elem = expr.X
	case *ast.ArrayType:
		elem = expr.Elt
	case *ast.MapType:
		elem = expr.Value
	case *ast.StructType:
		s, ok := t.(*types.Struct)
		i := 0
		for _, field := range expr.Fields.List {
			for range max(1, len(field.Names)) {
				if ok && i < s.NumFields() {
					c.describe(s.Field(i), cmp.Or(field.Doc, field.Comment))
					c.fields(field.Type, s.Field(i).Type())
				}
				i++
			}
		}
	}
	if container, ok := t.(interface{ Elem() types.Type }); ok && elem != nil {
		c.fields(elem, container.Elem())
	}
}

func (c *comments) describe(obj types.Object, doc *ast.CommentGroup) {
	for _, s := range c.wanted[obj] {
		s.Description, s.Deprecated = paragraphs(markdown(doc.Text()), s.Description), deprecated(doc.Text())
	}
}

// markdown turns a doc comment into the CommonMark that OpenAPI asks for, in
// which a * or a <b> in the comment stays text.
func markdown(doc string) string {
	printer := comment.Printer{DocLinkBaseURL: "https://pkg.go.dev", HeadingID: func(*comment.Heading) string { return "" }}
	return strings.Trim(string(printer.Markdown(new(comment.Parser).Parse(doc))), "\n")
}

func deprecated(doc string) bool { return strings.Contains("\n\n"+doc, "\n\nDeprecated: ") }

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}
