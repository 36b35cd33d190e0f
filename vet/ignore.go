package vet

import (
	"go/ast"
	"go/token"
	"slices"

	"github.com/dogen/dogen/internal/gen/directive"
)

// An ignore is a //do:ignore, with the line that it silences.
type ignore struct {
	pos  token.Pos
	file *token.File
	line int
	used bool
}

// newIgnore returns the ignore of the comment at pos. One on the package clause or
// on a declaration counts as used, since it may be meant for dogen breaking, which
// reads none inside a function.
func (c *checker) newIgnore(file *ast.File, pos token.Pos) *ignore {
	i := &ignore{pos: pos, file: c.Fset.File(pos), line: directive.IgnoredLine(c.Fset, file, pos)}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n.(type) {
		case *ast.FuncDecl, *ast.FuncLit:
			return false
		case *ast.File, *ast.TypeSpec, *ast.ValueSpec, *ast.Field:
			i.used = i.used || i.file.PositionFor(n.Pos(), false).Line == i.line
		}
		return true
	})
	return i
}

// ignored reports whether a //do:ignore silences any of the places.
func (c *checker) ignored(places ...token.Pos) bool {
	found := false
	for _, i := range c.ignores {
		if slices.ContainsFunc(places, func(pos token.Pos) bool {
			return c.Fset.File(pos) == i.file && i.file.PositionFor(pos, false).Line == i.line
		}) {
			i.used, found = true, true
		}
	}
	return found
}
