package vet

import (
	"go/ast"
	"go/types"
	"slices"
)

// checkArguments finds the arguments that a method fills for its caller. The method
// is given a copy, and only its results go back.
func (c *checker) checkArguments(fn *types.Func, m method) {
	body := c.decls[fn].Body
	if slices.ContainsFunc(c.sitesIn(c.decls[fn]), func(s site) bool { return s.Method.String() == m.String() }) {
		return // it passes its own call on, so it may be on the caller's side
	}
	mutations := c.mutationsIn(body)
	for param := range fn.Signature().Params().Variables() {
		i := slices.IndexFunc(mutations, func(w mutation) bool {
			return w.root == param && w.shared && w.fills && !c.isReturned(body, w) && (w.pointer || !c.isUsedAfter(body, w))
		})
		if i >= 0 {
			c.findf(mutations[i].pos, "argument", "%v writes to its argument (%v), but is given a copy, so the caller will not see the change; return the value as a result", m, mutations[i])
		}
	}
}

// isReturned reports whether one of a function's results is made from what was changed.
func (c *checker) isReturned(body *ast.BlockStmt, m mutation) (returned bool) {
	ast.Inspect(body, func(n ast.Node) bool {
		if ret, ok := n.(*ast.ReturnStmt); ok && ret.Pos() > m.pos {
			for _, result := range ret.Results {
				result = c.definition(result)
				returned = returned || !isError(c.info.TypeOf(result)) && !holds(result, m.pos) && len(c.mentions(result, m.place)) > 0
			}
		}
		_, literal := n.(*ast.FuncLit)
		return !literal
	})
	return returned
}

// isUsedAfter reports whether a function goes on to use what it has changed, as it
// does with a map or a slice that it takes for scratch space.
func (c *checker) isUsedAfter(body *ast.BlockStmt, m mutation) bool {
	return slices.ContainsFunc(c.mentions(body, m.place), func(e ast.Expr) bool {
		return e.Pos() >= m.node.End() && !slices.ContainsFunc(c.writes[m.root], func(w write) bool { return holds(w.node, e.Pos()) })
	})
}
