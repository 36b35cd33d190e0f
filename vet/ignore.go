package vet

import (
	"go/ast"
	"go/token"
	"slices"
)

// An ignore is a //do:ignore, with the line that it silences.
type ignore struct {
	pos  token.Pos
	file *token.File
	line int
	used bool
}

// newIgnore returns the ignore of the comment at pos. After code it covers its
// own line. Alone it covers the line below its block of comments.
func (c *checker) newIgnore(file *ast.File, pos token.Pos) *ignore {
	i := &ignore{pos: pos, file: c.Fset.File(pos)}
	line := func(p token.Pos) int { return i.file.PositionFor(p, false).Line }
	afterCode := false
	ast.Inspect(file, func(n ast.Node) bool {
		if _, comment := n.(*ast.CommentGroup); n == nil || comment || n.Pos() > pos || line(n.End()) < line(pos) {
			return false
		}
		afterCode = afterCode || line(n.Pos()) == line(pos) || n.End() <= pos
		return true
	})
	i.line = line(pos)
	for _, group := range file.Comments {
		if !afterCode && holds(group, pos) {
			i.line = line(group.End()) + 1
		}
	}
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
