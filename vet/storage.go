package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A storage is the memory that an expression stands for, by the variable that leads
// to it. It sees through local copies of a reference: after p := &o.Lines[0], the
// storage of p.Qty is below o.Lines. Its root is nil if no variable leads to it.
type storage struct {
	place
	shared     bool // it is behind a reference, so a copy of the root leads to it too
	pointer    bool // one of those references is a pointer or an interface
	indexed    bool // it is in an element of a slice or an array
	unexported bool // it is in an unexported field
}

func (x *index) storageOf(e ast.Expr) (s storage) {
	switch e := ast.Unparen(e).(type) {
	case *ast.StarExpr:
		return x.referent(e.X)
	case *ast.IndexExpr:
		if t := x.info.TypeOf(e.X); underlies[*types.Array](t) {
			s = x.storageOf(e.X)
		} else {
			s = x.referent(e.X)
		}
		s.indexed = s.indexed || !underlies[*types.Map](x.info.TypeOf(e.X))
		return s
	case *ast.SelectorExpr:
		if selection := x.info.Selections[e]; selection != nil && selection.Kind() == types.FieldVal {
			if s = x.storageOf(e.X); selection.Indirect() {
				s = x.referent(e.X)
				s.pointer = true
			}
			if s.field == nil {
				s.field = x.variable(e)
			}
			s.unexported = s.unexported || !e.Sel.IsExported()
			return s
		}
	}
	return storage{place: place{root: x.variable(e)}}
}

// referent returns the storage that a pointer, a slice, a map or an interface refers to.
func (x *index) referent(e ast.Expr) (s storage) {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return x.storageOf(e.X)
		}
	case *ast.TypeAssertExpr:
		return x.referent(e.X)
	case *ast.SliceExpr:
		return x.receiverStorage(e.X)
	case *ast.CallExpr:
		if x.info.Types[e.Fun].IsType() {
			return x.referent(e.Args[0])
		}
	}
	s = x.storageOf(e)
	if v := x.variable(e); v != nil && v == s.root {
		if copied := x.referent(x.sourceOf(v)); copied.root != nil {
			s = copied

		} else if v.Kind() == types.ParamVar && slices.ContainsFunc(x.writes[v], func(w write) bool { return w.whole && w.node.End() <= e.Pos() }) {
			return storage{} // it no longer refers to the argument
		}
	}
	if s.shared || isReference(x.info.TypeOf(e)) {
		t := x.info.TypeOf(e)
		s.shared, s.pointer = true, s.pointer || underlies[*types.Pointer](t) || types.IsInterface(t)
	}
	return s
}

func isReference(t types.Type) bool {
	return t != nil && (underlies[*types.Pointer](t) || underlies[*types.Slice](t) || underlies[*types.Map](t) || types.IsInterface(t))
}

// receiverStorage returns the storage that a method may change through its receiver.
func (x *index) receiverStorage(e ast.Expr) storage {
	if isReference(x.info.TypeOf(e)) {
		return x.referent(e)
	}
	return x.storageOf(e)
}

// sourceOf returns what a local variable takes its only value from, or nil.
func (x *index) sourceOf(v *types.Var) (source ast.Expr) {
	if switched := x.narrowed[v]; switched != nil {
		return switched
	}
	for _, w := range x.writes[v] {
		if _, ranged := w.node.(*ast.RangeStmt); w.whole || ranged {
			// The value is above the variable's scope, so following sources ends.
			if source != nil || v.Kind() != types.LocalVar || !holds(w.node, v.Pos()) {
				return nil
			}
			source = w.value
		}
	}
	return source
}

// mentions returns the expressions in n that stand for a place, or for something
// that overlaps it. Declaring or replacing a variable is no mention.
func (x *index) mentions(n ast.Node, p place) (found []ast.Expr) {
	ast.PreorderStack(n, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n.(type) {
		case *ast.Ident, *ast.SelectorExpr:
			e := n.(ast.Expr)
			q := x.placeOf(e)
			if q.root != p.root {
				return true
			}
			if q.overlaps(p) && x.info.Defs[identOf(e)] == nil && !isTarget(e, stack) {
				found = append(found, e)
			}
			return false
		}
		return true
	})
	return found
}

// isTarget reports whether the statement that e is directly in assigns to it.
func isTarget(e ast.Expr, stack []ast.Node) bool {
	if len(stack) == 0 {
		return false
	}
	switch stmt := stack[len(stack)-1].(type) {
	case *ast.AssignStmt:
		return slices.Contains(stmt.Lhs, e)
	case *ast.IncDecStmt:
		return true
	}
	return false
}
