package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// orderIsLost reports whether the result of calling fun is used only in ways
// that its order does not affect, as in slices.Sorted(maps.Keys(m)).
func (x *index) orderIsLost(fun ast.Expr, stack []ast.Node) bool {
	var inner ast.Node = fun
	for i, outer := range slices.Backward(stack) {
		switch outer := outer.(type) {
		case *ast.ParenExpr, *ast.IndexExpr, *ast.IndexListExpr: // type arguments
			if inner != fun {
				return false
			}
			fun = outer.(ast.Expr)
		case *ast.CallExpr:
			switch path, name := x.called(outer); {
			case outer.Fun == fun && x.contextOf(outer) != nil:
				return false // it may make steps in that order
			case outer.Fun == fun, path == "slices" && (name == "Collect" || name == "AppendSeq"):
			default:
				return x.forgetsOrder(outer)
			}
		case *ast.RangeStmt:
			return inner == outer.X && x.ignoresOrder(outer, stack[:i])
		case *ast.AssignStmt:
			return x.sortedAfter(outer.Lhs[0], outer, stack)
		case *ast.ValueSpec:
			return x.sortedAfter(outer.Names[0], outer, stack)
		default:
			return false
		}
		inner = outer
	}
	return false
}

// forgetsOrder reports whether a call sorts its argument, or treats it as a set.
func (x *index) forgetsOrder(call *ast.CallExpr) bool {
	switch path, name := x.called(call); path {
	case "sort":
		return !strings.Contains(name, "Sorted") && !strings.HasPrefix(name, "Search")
	case "maps":
		return name == "Collect" || name == "Insert"
	case "":
		return name == "len"
	default:
		return strings.HasPrefix(strings.ToLower(name), "sort") || path == "slices" && slices.Contains([]string{"Contains", "Max", "Min"}, name)
	}
}

// sortedAfter reports whether list is sorted after the node that fills it, before
// anything else reads its elements.
func (x *index) sortedAfter(list ast.Expr, filler ast.Node, stack []ast.Node) bool {
	p := x.placeOf(list)
	if _, element := list.(*ast.IndexExpr); !element && !underlies[*types.Slice](x.info.TypeOf(list)) {
		return false
	}
	sorted, decided := false, false
	ast.PreorderStack(stack[0], nil, func(n ast.Node, outer []ast.Node) bool {
		e, ok := n.(ast.Expr)
		if decided || n.End() <= filler.End() {
			return false
		}
		if !ok || !x.placeOf(e).overlaps(p) {
			return true
		}
		for _, user := range slices.Backward(outer) {
			switch user := user.(type) {
			case *ast.AssignStmt:
				if len(user.Rhs) == 1 && x.appendsTo(user.Rhs[0], user.Lhs[0]) && x.placeOf(user.Lhs[0]).overlaps(p) {
					return false // it is still being filled
				}
			case *ast.CallExpr:
				if _, name := x.called(user); name == "len" {
					return false
				}
				sorted = sorted || x.forgetsOrder(user)
			}
		}
		decided = true
		return false
	})
	return sorted || !decided && p.root != nil && p.root.Kind() == types.LocalVar
}

func (x *index) appendsTo(value, list ast.Expr) bool {
	call, ok := value.(*ast.CallExpr)
	if !ok {
		return false
	}
	path, name := x.called(call)
	return path == "" && name == "append" && types.ExprString(call.Args[0]) == types.ExprString(list)
}

// ignoresOrder reports whether a loop comes to the same whatever the order of its
// iterations: it sums, counts, fills a map, or fills a list that is then sorted.
func (x *index) ignoresOrder(loop *ast.RangeStmt, stack []ast.Node) bool {
	if loop.Key == nil {
		return true
	}
	o := order{index: x, loop: loop, stack: append(slices.Clip(stack), loop)}
	matters, accumulates, stops := false, false, false
	ast.PreorderStack(loop.Body, nil, func(n ast.Node, inner []ast.Node) bool {
		switch n := n.(type) {
		case *ast.IfStmt:
			return !o.selectsOneKey(n)
		case *ast.CallExpr:
			_, alone := inner[len(inner)-1].(*ast.ExprStmt)
			matters = matters || o.callMatters(n, alone)
		case *ast.AssignStmt:
			for i, target := range n.Lhs {
				if value := n.Rhs[min(i, len(n.Rhs)-1)]; o.outlives(target) && !o.isFixed(value, n.Tok) {
					accumulates = true
					matters = matters || !o.commutes(target, n.Tok, value, inner)
				}
			}
		case *ast.IncDecStmt:
			accumulates = accumulates || o.outlives(n.X)
		case *ast.BranchStmt:
			stops = stops || n.Tok != token.CONTINUE && (n.Label != nil || !slices.ContainsFunc(inner, isBreakable))
		case *ast.ReturnStmt:
			// Which of several faults a check reports first changes no step.
			returns := !slices.ContainsFunc(inner, func(n ast.Node) bool { _, ok := n.(*ast.FuncLit); return ok })
			matters = matters || returns && slices.ContainsFunc(n.Results, func(r ast.Expr) bool { return !isError(x.info.TypeOf(r)) && o.readsLoopVariable(r) })
		}
		return true
	})
	return !matters && (!stops || !accumulates)
}

func isBreakable(n ast.Node) bool {
	switch n.(type) {
	case *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt:
		return true
	}
	return false
}

// order judges the body of a loop over a map.
type order struct {
	*index
	loop  *ast.RangeStmt
	stack []ast.Node
}

func (o order) outlives(e ast.Expr) bool {
	root := o.placeOf(e).root
	return root != nil && root.Name() != "_" && !holds(o.loop, root.Pos())
}

// readsLoopVariable reports whether e reads a variable of the loop.
func (o order) readsLoopVariable(e ast.Expr) bool {
	for n := range ast.Preorder(e) {
		if id, ok := n.(*ast.Ident); ok && o.variable(id) != nil && holds(o.loop, o.variable(id).Pos()) {
			return true
		}
	}
	return false
}

// isFixed reports whether every iteration would assign the same.
func (o order) isFixed(value ast.Expr, op token.Token) bool {
	return op == token.ASSIGN && !o.readsLoopVariable(value)
}

// selectsOneKey reports whether only the iteration of one given key enters an if.
func (o order) selectsOneKey(stmt *ast.IfStmt) bool {
	test, ok := stmt.Cond.(*ast.BinaryExpr)
	key := o.variable(o.loop.Key)
	return ok && test.Op == token.EQL && stmt.Else == nil && key != nil &&
		(o.variable(test.X) == key && !o.readsLoopVariable(test.Y) || o.variable(test.Y) == key && !o.readsLoopVariable(test.X))
}

// callMatters reports whether a call may be a step, or adds to something that
// outlives the loop, as a write to a strings.Builder does.
func (o order) callMatters(call *ast.CallExpr, alone bool) bool {
	path, name := o.called(call)
	switch {
	case path == "", path == "log", path == "log/slog", path == "maps", path == "context":
		return path == "" && o.variable(call.Fun) != nil
	case path == flowPath && (name == "Logger" || name == "Now"), path == "net/url", path == "net/http" && name == "Set":
		return false
	case o.contextOf(call) != nil:
		return true
	case o.variable(call.Fun) != nil:
		return alone // a closure may write to anything
	}
	return (alone || strings.HasPrefix(name, "Write") || strings.HasPrefix(name, "Fprint")) && slices.ContainsFunc(o.operands(call), func(e ast.Expr) bool {
		if address, ok := e.(*ast.UnaryExpr); ok {
			e = address.X
		}
		t := o.info.TypeOf(e)
		return o.outlives(e) && !underlies[*types.Basic](t) && !underlies[*types.Map](t)
	})
}

// commutes reports whether an assignment leaves the same in any order.
func (o order) commutes(target ast.Expr, op token.Token, value ast.Expr, inner []ast.Node) bool {
	t := o.info.TypeOf(target)
	element, indexed := target.(*ast.IndexExpr)
	switch {
	case indexed && o.variable(element.Index) != nil && o.variable(element.Index) == o.variable(o.loop.Key):
		return true // each iteration has an element of its own
	case op != token.ASSIGN:
		return isBasic(t, types.IsInteger) && op != token.QUO_ASSIGN && op != token.REM_ASSIGN
	case o.appendsTo(value, target), indexed && !underlies[*types.Map](o.info.TypeOf(element.X)):
		return o.sortedAfter(target, o.loop, o.stack)
	case indexed, isError(t):
		return true
	}
	name, given := types.ExprString(target), types.ExprString(value)
	switch value := value.(type) {
	case *ast.BinaryExpr: // total = total + v
		if types.ExprString(value.X) == name && isBasic(t, types.IsInteger|types.IsBoolean) {
			return true
		}
	case *ast.CallExpr: // most = max(most, v), sum = sum.Add(v)
		if _, called := o.called(value); slices.Contains([]string{"max", "min", "Max", "Min", "Add"}, called) {
			return slices.ContainsFunc(o.operands(value), func(e ast.Expr) bool { return types.ExprString(e) == name })
		}
	}
	return slices.ContainsFunc(inner, func(n ast.Node) bool { // if v > most { most = v }
		stmt, ok := n.(*ast.IfStmt)
		return ok && compares(stmt.Cond, name, given)
	})
}

func compares(cond ast.Expr, a, b string) bool {
	for n := range ast.Preorder(cond) {
		if test, ok := n.(*ast.BinaryExpr); ok && slices.Contains([]token.Token{token.LSS, token.GTR, token.LEQ, token.GEQ}, test.Op) {
			if x, y := types.ExprString(test.X), types.ExprString(test.Y); x == a && y == b || x == b && y == a {
				return true
			}
		}
	}
	return false
}
