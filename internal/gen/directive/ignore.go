package directive

import (
	"go/ast"
	"go/token"
)

// IgnoredLine returns the line that the //do:ignore at pos covers. After code it
// covers its own line. Alone it covers the line below its block of comments.
func IgnoredLine(fset *token.FileSet, file *ast.File, pos token.Pos) int {
	line := func(p token.Pos) int { return fset.PositionFor(p, false).Line }
	afterCode := false
	ast.Inspect(file, func(n ast.Node) bool {
		if _, comment := n.(*ast.CommentGroup); n == nil || comment || n.Pos() > pos || line(n.End()) < line(pos) {
			return false
		}
		afterCode = afterCode || line(n.Pos()) == line(pos) || n.End() <= pos
		return true
	})
	for _, group := range file.Comments {
		if !afterCode && group.Pos() <= pos && pos < group.End() {
			return line(group.End()) + 1
		}
	}
	return line(pos)
}
