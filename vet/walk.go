package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/cfg"
)

// A function is a declaration or a literal, with its control flow.
type function struct {
	*checker
	node  ast.Node
	graph *cfg.CFG

	// How the call that is being checked shows a failure, if not by returning an error.
	trueIfFailed bool
	captured     *types.Var
	marked       failures
}

func (c *checker) newFunction(fn ast.Node) *function {
	return &function{checker: c, node: fn, graph: cfg.New(bodyOf(fn), func(call *ast.CallExpr) bool {
		path, name := c.called(call)
		return !strings.HasPrefix(name, "Fatal") && !slices.Contains([]string{".panic", "os.Exit", "testing.FailNow"}, path+"."+name)
	})}
}

// A walk follows every path through a function that is possible if one call ends
// in a given way. It knows errors, booleans and counters, and takes both sides of
// any other condition.
type walk struct {
	*function
	call          ast.Node
	class         failures // how the call fails; 0 if it is like any other
	othersSucceed bool     // all other calls succeed

	goal ast.Node // a path ends here, if it is set

	// With a loop, a path ends at the call in the next iteration.
	loop     *loop
	entering bool    // it starts at the top of the function, and ends in the first iteration
	watched  []place // a path that writes to one of these is marked as changed

	arrived  []state
	returned []value // the last result of each return that was reached
}

// A state is a point on a path.
type state struct {
	block   *cfg.Block
	next    int // among the block's nodes
	env     env
	turned  bool // it has passed the loop's head
	changed bool
}

// maxVisits bounds the states of one block, since a counter may have no end.
const maxVisits = 64

func (w *walk) run(starts ...state) {
	type key struct {
		block           *cfg.Block
		env             string
		turned, changed bool
	}
	seen, visits := map[key]bool{}, map[*cfg.Block]int{}
	for queue := slices.Clone(starts); len(queue) > 0; queue = queue[1:] {
		s, successors := w.step(queue[0])
		for _, block := range successors {
			next, ok := w.enter(s, block)
			if visits[block] > maxVisits {
				next.env = nil
			}
			if k := (key{block, next.env.String(), next.turned, next.changed}); ok && !seen[k] {
				seen[k] = true
				visits[block]++
				queue = append(queue, next)
			}
		}
	}
}

// enter moves s into a block, unless that leaves the loop or begins another iteration.
func (w *walk) enter(s state, block *cfg.Block) (_ state, ok bool) {
	s.block, s.next = block, 0
	if w.loop == nil {
		return s, true
	}
	if w.loop.isHead(block) {
		ok, s.turned = !s.turned, true
		return s, ok
	}
	return s, w.entering || w.loop.has(block)
}

// step runs the rest of a block, and returns the blocks that can follow.
func (w *walk) step(s state) (state, []*cfg.Block) {
	for ; s.next < len(s.block.Nodes); s.next++ {
		n := s.block.Nodes[s.next]
		if w.loop != nil && s.turned && w.makesCall(n, s.env) || w.goal != nil && holds(n, w.goal.Pos()) {
			w.arrived = append(w.arrived, state{block: s.block, next: s.next, env: s.env, changed: s.changed})
			return s, nil
		}
		if w.loop != nil && !w.entering && !holds(w.loop, n.Pos()) {
			return s, nil
		}
		if ret, ok := n.(*ast.ReturnStmt); ok {
			w.returned = append(w.returned, w.lastResult(ret, s.env))
		}
		s.env, s.changed = w.assign(n, s.env), s.changed || w.changes(n)
	}
	if len(s.block.Succs) == 2 {
		switch w.condition(s) {
		case yes:
			return s, s.block.Succs[:1]
		case no:
			return s, s.block.Succs[1:]
		}
	}
	return s, s.block.Succs
}

// makesCall reports whether running n gets as far as the call.
func (w *walk) makesCall(n ast.Node, e env) bool {
	if both, ok := n.(*ast.BinaryExpr); ok && (both.Op == token.LAND || both.Op == token.LOR) && holds(both.Y, w.call.Pos()) {
		return w.eval(both.X, e) != boolValue(both.Op == token.LOR)
	}
	return holds(n, w.call.Pos())
}

// condition returns the value of what a block with two successors branches on.
func (w *walk) condition(s state) value {
	switch stmt := s.block.Succs[0].Stmt.(type) {
	case *ast.IfStmt:
		return w.eval(stmt.Cond, s.env)
	case *ast.ForStmt:
		return w.eval(stmt.Cond, s.env)
	case *ast.CaseClause:
		if len(s.block.Nodes) > 0 {
			expr, _ := s.block.Nodes[len(s.block.Nodes)-1].(ast.Expr)
			if tag, isCase := w.tags[expr]; tag != nil {
				return binary(w.eval(tag, s.env), token.EQL, w.eval(expr, s.env))
			} else if isCase {
				return w.eval(expr, s.env)
			}
		}
	}
	return value{}
}

func (w *walk) lastResult(ret *ast.ReturnStmt, e env) value {
	if len(ret.Results) > 0 {
		return w.eval(ret.Results[len(ret.Results)-1], e)
	}
	if results := w.signature(w.node).Results(); results.Len() > 0 {
		return e[results.At(results.Len()-1)]
	}
	return value{}
}

// assign returns the variables as they are after n.
func (w *walk) assign(n ast.Node, before env) env {
	after := before
	set := func(target ast.Expr, to value) {
		if v := w.variable(target); v != nil && !v.IsField() && (to.kind != number || w.loop != nil && w.loop.counters[v]) {
			after = after.with(v, to)
		}
	}
	// A counter of another loop is of no interest, and would keep a walk going.
	count := func(target ast.Expr, op token.Token, by value) {
		if w.loop == nil || !holds(w.loop, n.Pos()) {
			by = value{}
		}
		set(target, binary(w.eval(target, before), op, by))
	}
	each := func(i, targets int, values []ast.Expr) value {
		switch {
		case len(values) == targets:
			return w.eval(values[i], before)
		case i == targets-1:
			return w.eval(values[0], before)
		}
		return value{}
	}
	switch n := n.(type) {
	case *ast.IncDecStmt:
		count(n.X, n.Tok, value{number, 1})
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			if to := each(i, len(n.Lhs), n.Rhs); n.Tok == token.ASSIGN || n.Tok == token.DEFINE {
				set(target, to)
			} else {
				count(target, n.Tok, to)
			}
		}
	case *ast.ValueSpec:
		for i, name := range n.Names {
			if len(n.Values) > 0 {
				set(name, each(i, len(n.Names), n.Values))
			} else {
				set(name, zero(w.info.TypeOf(name)))
			}
		}
	}
	if w.captured != nil && holds(n, w.call.Pos()) {
		after = after.with(w.captured, w.outcome())
	}
	return after
}

// outcome returns the error of the call that the walk is about.
func (w *walk) outcome() value {
	if w.class&w.marked != 0 {
		return markedFailure
	}
	if w.class != 0 {
		return value{kind: failure}
	}
	return value{kind: null}
}

func zero(t types.Type) value {
	switch {
	case isError(t):
		return value{kind: null}
	case isBasic(t, types.IsBoolean):
		return no
	case isBasic(t, types.IsInteger):
		return value{kind: number}
	}
	return value{}
}

// changes reports whether n writes to a watched place, other than by passing
// its address to the call itself.
func (w *walk) changes(n ast.Node) bool {
	return slices.ContainsFunc(w.watched, func(p place) bool {
		return slices.ContainsFunc(w.writes[p.root], func(to write) bool {
			return to.overlaps(p) && holds(n, to.node.Pos()) && !holds(w.call, to.node.Pos())
		})
	})
}

// statesAt returns where a walk starts in order to make a call first.
func (f *function) statesAt(call ast.Node) (states []state) {
	for _, block := range f.graph.Blocks {
		if i := slices.IndexFunc(block.Nodes, func(n ast.Node) bool { return holds(n, call.Pos()) }); i >= 0 {
			states = append(states, state{block: block, next: i})
		}
	}
	return states
}

// returnedFailures returns the classes of a call's failure that show in the function's
// last result: as an error that invites a retry, or as a bool, whose value for a
// failure it also returns.
func (f *function) returnedFailures(call ast.Node, classes failures) (_ failures, trueIfFailed bool) {
	returned := func(class failures) []value { return f.returnedAfter(call, class) }
	switch results := f.signature(f.node).Results(); {
	case endsInError(results):
		return classes.where(func(class failures) bool {
			return slices.ContainsFunc(returned(class), func(v value) bool { return v.kind != null && v.kind != permanent })
		}), false
	case endsInBool(results):
		if success := returned(0); len(success) == 1 && success[0].kind == boolean {
			return classes.where(func(class failures) bool {
				return slices.ContainsFunc(returned(class), func(v value) bool { return v != success[0] })
			}), success[0] == no
		}
	}
	return 0, false
}

// markedFailures returns the classes of a call's failure that make the function
// return an error that go-retry retries.
func (f *function) markedFailures(call ast.Node, classes failures) failures {
	return classes.where(func(class failures) bool {
		return slices.ContainsFunc(f.returnedAfter(call, class), value.isMarked)
	})
}

// returnedAfter returns the last results that can follow a call that ends as class says.
func (f *function) returnedAfter(call ast.Node, class failures) []value {
	w := walk{function: f, call: call, class: class, othersSucceed: true}
	w.run(f.statesAt(call)...)
	return slices.Compact(w.returned)
}

// capturedBy returns the variable outside the function that a call's error is
// assigned to, or nil.
func (f *function) capturedBy(call ast.Node) *types.Var {
	for _, s := range f.statesAt(call) {
		if assign, ok := s.block.Nodes[s.next].(*ast.AssignStmt); ok && assign.Rhs[0] == call {
			v := f.variable(assign.Lhs[len(assign.Lhs)-1])
			if v != nil && isError(v.Type()) && !holds(f.node, v.Pos()) && !v.IsField() && v.Kind() != types.PackageVar {
				return v
			}
		}
	}
	return nil
}
