package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// This file finds the memory that differs between two executions of an orchestrator:
// what a skipped step would have set, what branches race for, and what other runs change.

// outlives reports whether a variable is there before a run begins, and after it ends.
func outlives(v *types.Var) bool { return v.Kind() == types.PackageVar || v.Kind() == types.RecvVar }

// captures notes what a step sets for the code around it.
func (sc *scanner) captures(step *ast.FuncLit) {
	for _, m := range sc.mutationsIn(step.Body) {
		// To change a store or a client that it was given is what a step is for.
		given := outlives(m.root) || m.root.Kind() == types.ParamVar
		if holds(step, m.root.Pos()) || m.loads || given && len(m.via) > 0 && !m.fills {
			continue
		}
		seenByCaller := m.root.Kind() == types.ParamVar && m.shared && m.fills || m.root.Kind() == types.ResultVar && !isError(m.root.Type())
		if seenByCaller || slices.ContainsFunc(sc.mentions(sc.body, m.place), func(use ast.Expr) bool { return sc.observes(use, step, m) }) {
			sc.own(m.pos, assignsCaptured, m.String(), false)
		}
	}
}

// observes reports whether a use of a variable may see what a step has set it to.
func (sc *scanner) observes(use ast.Expr, step *ast.FuncLit, m mutation) bool {
	switch {
	case holds(step, use.Pos()):
		return false
	case outlives(m.root):
		return sc.placeOf(use) == m.place && !sc.isInStep(use.Pos())
	case use.Pos() < step.Pos():
		return !isError(m.root.Type()) && sc.repeatedAround(step, m.root)
	}
	return !slices.ContainsFunc(sc.writes[m.root], func(w write) bool {
		return w.whole && step.End() <= w.node.End() && w.node.End() <= use.Pos() && sc.leadsTo(w.node, use.Pos())
	})
}

// isInStep reports whether pos is in a function that the scanned one runs as a step.
func (sc *scanner) isInStep(pos token.Pos) bool {
	return slices.ContainsFunc(sc.calls, func(call *ast.CallExpr) bool {
		i := slices.IndexFunc(call.Args, func(arg ast.Expr) bool { return holds(arg, pos) })
		return i >= 0 && sc.runsAsStep(call, i)
	})
}

// repeatedAround reports whether n is in a loop that v is declared outside of.
func (x *index) repeatedAround(n ast.Node, v *types.Var) bool {
	return slices.ContainsFunc(x.loops, func(l ast.Stmt) bool { return holds(l, n.Pos()) && !holds(l, v.Pos()) })
}

// races notes what one of the branches changes while another can use it. A branch
// may have an element of a slice to itself, or a variable.
func (sc *scanner) races(call *ast.CallExpr) {
	branches := sc.branchesOf(call)
	for i, branch := range branches {
		others := slices.Delete(slices.Clone(branches), i, i+1)
		for _, m := range sc.mutationsIn(branch.Body) {
			if holds(branch, m.root.Pos()) || outlives(m.root) || m.indexed || m.discarded {
				continue
			}
			manyOfIt := slices.ContainsFunc(sc.loops, func(l ast.Stmt) bool {
				return holds(l, branch.Pos()) && !holds(l, m.root.Pos()) && !holds(l, call.Pos())
			})
			if manyOfIt || slices.ContainsFunc(others, func(other *ast.FuncLit) bool {
				return len(sc.mentions(other, m.place)) > 0 ||
					slices.ContainsFunc(sc.mutationsIn(other.Body), func(n mutation) bool { return n.overlaps(m.place) })
			}) {
				sc.own(m.pos, sharesState, m.String(), false)
			}
		}
	}
}

// keeps notes a change of state that outlives the run. A helper may fill a cache or
// count for a metric, so there only a synchronized value that is read counts.
func (sc *scanner) keeps(n ast.Node, stack []ast.Node) {
	for _, m := range sc.mutationsOf(n, stack) {
		global, field := m.root.Kind() == types.PackageVar, m.root.Kind() == types.RecvVar && m.shared
		if !m.discarded && (sc.isOrchestrator && (global || field) || global && m.synchronized) {
			sc.own(m.pos, keepsState, m.String(), false)
		}
	}
}

// readsCounter notes a read of a variable or a field that outlives the run, and
// that the package counts up or down.
func (sc *scanner) readsCounter(e ast.Expr, stack []ast.Node) {
	root := sc.placeOf(e).root
	if root == nil || root.Kind() != types.PackageVar && (root.Kind() != types.RecvVar || !sc.isOrchestrator) || isTarget(e, stack) {
		return
	}
	if slices.ContainsFunc(sc.writes[sc.variable(e)], func(w write) bool {
		_, counts := w.node.(*ast.IncDecStmt)
		assign, ok := w.node.(*ast.AssignStmt)
		return w.field == nil && (counts || ok && (assign.Tok == token.ADD_ASSIGN || assign.Tok == token.SUB_ASSIGN))
	}) {
		sc.own(e.Pos(), keepsState, types.ExprString(e), false)
	}
}
