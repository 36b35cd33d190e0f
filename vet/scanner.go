package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A scanner makes a scan.
type scanner struct {
	*checker
	scan           *scan
	body           ast.Node
	isOrchestrator bool
	used, stepped  map[*types.Var]bool // outside flow.Step, and within
}

func (sc *scanner) own(pos token.Pos, kind effectKind, cause string, ordered bool) {
	sc.scan.uses = append(sc.scan.uses, use{pos: pos, own: &effect{kind, []string{cause}}, ordered: ordered})
}

func (sc *scanner) walk(root ast.Node) {
	skipped := map[ast.Node]bool{}
	ast.PreorderStack(root, nil, func(n ast.Node, stack []ast.Node) bool {
		if skipped[n] {
			return false
		}
		for _, w := range sc.writesOf(n) {
			if literal := sc.closure(w.root); literal != nil && w.root.Kind() == types.LocalVar && w.whole {
				skipped[literal] = true // it counts where it is used
				if assign, ok := n.(*ast.AssignStmt); ok && len(assign.Lhs) == 1 {
					skipped[assign.Lhs[0]] = true
				}
			}
		}
		sc.keeps(n, stack)
		switch n := n.(type) {
		case *ast.CallExpr:
			sc.database(n)
			sc.races(n)
			for i, arg := range n.Args {
				if sc.runsAsStep(n, i) {
					sc.exempt(arg, skipped)
				}
			}
		case *ast.SelectorExpr:
			sc.name(n, stack)
			skipped[n.Sel] = true
		case *ast.Ident:
			sc.name(n, stack)
		default:
			sc.statement(n, stack)
		}
		return true
	})
}

// closure returns the literal that is the only value of a variable, or nil.
func (x *index) closure(v *types.Var) *ast.FuncLit {
	if writes := x.writes[v]; len(writes) == 1 && writes[0].whole {
		literal, _ := writes[0].value.(*ast.FuncLit)
		return literal
	}
	return nil
}

// exempt leaves out a function that runs as a step, but not what is evaluated to
// make it.
func (sc *scanner) exempt(step ast.Expr, skipped map[ast.Node]bool) {
	skipped[step] = true
	if literal, ok := sc.definition(step).(*ast.FuncLit); ok && holds(sc.body, literal.Pos()) {
		sc.captures(literal)
	}
	if maker, ok := step.(*ast.CallExpr); ok {
		for _, arg := range maker.Args {
			if !underlies[*types.Signature](sc.info.TypeOf(arg)) {
				sc.walk(arg)
			}
		}
	}
	for n := range ast.Preorder(step) {
		if id, ok := n.(*ast.Ident); ok {
			sc.stepped[sc.variable(id)] = true
		}
	}
}

// name notes the use of a function or a variable. One that is only mentioned
// counts too, since it is mentioned in order to be called.
func (sc *scanner) name(e ast.Expr, stack []ast.Node) {
	obj := sc.object(e)
	switch obj := obj.(type) {
	case *types.Func:
	case *types.Var:
		sc.readsCounter(e, stack)
		if obj.Kind() == types.PackageVar {
			break
		}
		if !sc.used[obj] && sc.info.Defs[identOf(e)] == nil {
			sc.used[obj] = true
			if literal := sc.closure(obj); literal != nil && obj.Kind() == types.LocalVar {
				sc.walk(literal)
			}
		}
		return
	default:
		return
	}
	if obj.Pkg() == nil {
		return
	}
	if path, name := nameOf(sc.object(sc.receiverOf(e))); path == "os" && (name == "Stdout" || name == "Stderr") {
		return // printing twice does no harm
	}
	if kind, listed := curatedEffect(obj); listed {
		sc.own(e.Pos(), kind, shortName(obj), kind == mapOrder && sc.orderIsLost(e, stack))
	} else if underlies[*types.Signature](obj.Type()) {
		u := use{pos: e.Pos(), helper: obj, ordered: sc.orderIsLost(e, stack)}
		if len(stack) > 0 {
			if call, ok := stack[len(stack)-1].(*ast.CallExpr); ok && call.Fun == e {
				u.call = call
			}
		}
		sc.scan.uses = append(sc.scan.uses, u)
	}
}

func identOf(e ast.Expr) *ast.Ident {
	id, _ := e.(*ast.Ident)
	return id
}

// statement notes what the language itself does.
func (sc *scanner) statement(n ast.Node, stack []ast.Node) {
	inCase := func() bool {
		return slices.ContainsFunc(stack, func(outer ast.Node) bool {
			clause, ok := outer.(*ast.CommClause)
			return ok && clause.Comm != nil && holds(clause.Comm, n.Pos())
		})
	}
	switch n := n.(type) {
	case *ast.GoStmt:
		sc.own(n.Pos(), startsGoroutine, "go", false)
	case *ast.SelectStmt:
		sc.own(n.Pos(), selects, "select", false)
	case *ast.SendStmt:
		if !inCase() {
			sc.own(n.Pos(), usesChannel, "a send", false)
		}
	case *ast.UnaryExpr:
		if n.Op == token.ARROW && !inCase() && !sc.isTimer(n.X) {
			sc.own(n.Pos(), usesChannel, "a receive", false)
		}
	case *ast.RangeStmt:
		if t := sc.info.TypeOf(n.X); underlies[*types.Chan](t) && !sc.isTimer(n.X) {
			sc.own(n.Pos(), usesChannel, "range", false)
		} else if underlies[*types.Map](t) {
			sc.own(n.Pos(), mapOrder, "range", sc.ignoresOrder(n, stack))
		}
	}
}

// isTimer reports whether a channel is that of time.After or time.Tick, which
// are findings already.
func (x *index) isTimer(channel ast.Expr) bool {
	call, ok := channel.(*ast.CallExpr)
	if ok {
		path, _ := x.called(call)
		return path == "time"
	}
	return false
}
