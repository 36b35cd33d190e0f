package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/cfg"
)

// A loop is a for statement, or the code from a label to a goto that jumps back.
type loop struct {
	span
	stmt     ast.Stmt
	counters map[*types.Var]bool // the integers that may decide when it ends
}

// A span is a stretch of source.
type span struct{ start, end token.Pos }

func (s span) Pos() token.Pos { return s.start }
func (s span) End() token.Pos { return s.end }

// loopsAround returns the function's loops that repeat n, the innermost first.
func (f *function) loopsAround(n ast.Node) (loops []*loop) {
	jumps := map[types.Object]token.Pos{}
	ast.Inspect(bodyOf(f.node), func(m ast.Node) bool {
		if jump, ok := m.(*ast.BranchStmt); ok && jump.Tok == token.GOTO {
			jumps[f.info.Uses[jump.Label]] = jump.End()
		}
		return true
	})
	ast.Inspect(bodyOf(f.node), func(m ast.Node) bool {
		var repeated span
		switch m := m.(type) {
		case *ast.FuncLit:
			return false
		case *ast.ForStmt:
			if repeated = (span{m.Pos(), m.End()}); m.Init != nil {
				repeated.start = m.Init.End()
			}
		case *ast.RangeStmt:
			repeated = span{m.Body.Pos(), m.End()}
		case *ast.LabeledStmt:
			repeated = span{m.Pos(), jumps[f.info.Defs[m.Label]]}
		}
		if holds(repeated, n.Pos()) {
			loops = append(loops, f.newLoop(m.(ast.Stmt), repeated))
		}
		return true
	})
	slices.Reverse(loops)
	return loops
}

func (f *function) newLoop(stmt ast.Stmt, repeated span) *loop {
	l := &loop{span: repeated, stmt: stmt, counters: map[*types.Var]bool{}}
	note := func(e ast.Node) {
		for n := range ast.Preorder(e) {
			if id, ok := n.(*ast.Ident); ok && f.variable(id) != nil && !holds(l, f.variable(id).Pos()) {
				l.counters[f.variable(id)] = true
			}
		}
	}
	for n := range ast.Preorder(f.node) {
		if compared, ok := n.(*ast.BinaryExpr); ok && holds(l, n.Pos()) && compared.Op.Precedence() == token.EQL.Precedence() {
			note(compared)
		}
	}
	switch stmt := stmt.(type) {
	case *ast.RangeStmt:
		note(stmt.X)
	case *ast.ForStmt:
		if stmt.Init != nil {
			note(stmt.Init)
		}
	}
	return l
}

// isHead reports whether each iteration begins with the block.
func (l *loop) isHead(b *cfg.Block) bool {
	if b.Stmt != l.stmt {
		return false
	}
	return b.Kind == cfg.KindForLoop || b.Kind == cfg.KindRangeLoop || b.Kind == cfg.KindLabel ||
		b.Kind == cfg.KindForBody && l.stmt.(*ast.ForStmt).Cond == nil
}

func (l *loop) has(b *cfg.Block) bool {
	if b.Stmt == l.stmt {
		return b.Kind != cfg.KindForDone && b.Kind != cfg.KindRangeDone
	}
	return b.Stmt != nil && holds(l, b.Stmt.Pos())
}

// firstIteration returns the states in which the loop's first iteration reaches the call.
func (f *function) firstIteration(l *loop, call ast.Node, params env) []state {
	w := walk{function: f, call: call, loop: l, entering: true}
	w.run(state{block: f.graph.Blocks[0], env: params})
	return w.arrived
}

// nextIteration returns the states in which the next iteration reaches the call, after it
// has ended as class says and all else has gone well.
func (f *function) nextIteration(l *loop, call ast.Node, from []state, class failures, watched []place) []state {
	w := walk{function: f, call: call, loop: l, class: class, othersSucceed: true, watched: watched}
	w.run(from...)
	return w.arrived
}

// unlimited stands for a count that has no limit, or none that can be seen.
const unlimited = -1

func multiply(a, b int) int {
	if a == unlimited || b == unlimited || b > 0 && a > 1e9/b {
		return unlimited
	}
	return a * b
}

// iterations counts how often the loop makes a call that always fails. It plays the
// loop through, and so needs no pattern for each way to count.
func (f *function) iterations(l *loop, call ast.Node, class failures, params env) int {
	const longest = 1000
	states, limit := f.firstIteration(l, call, params), unlimited
	if addedTo, ok := l.stmt.(*ast.RangeStmt); ok && len(states) == 1 {
		w := walk{function: f}
		for _, n := range []value{w.eval(addedTo.X, states[0].env), f.length(addedTo.X)} {
			if n.kind == number {
				limit = max(n.n, 0)
			}
		}
	}
	for iteration := 0; iteration <= longest; iteration++ {
		if len(states) == 0 || iteration == limit {
			return iteration
		}
		next := f.nextIteration(l, call, states, class, nil)
		if slices.EqualFunc(next, states, func(a, b state) bool { return a.env.String() == b.env.String() }) {
			break
		}
		states = next
	}
	return limit
}

// A count is a number of iterations: N, plus an argument if Param is not 0. Params
// count from 1.
type count struct{ N, Param int }

// count returns the loop's iterations, in terms of a parameter if they depend on one.
func (f *function) count(l *loop, call ast.Node, class failures) count {
	n := f.iterations(l, call, class, nil)
	params := f.signature(f.node).Params()
	for i := 0; n == unlimited && i < params.Len(); i++ {
		if param := params.At(i); l.counters[param] && isBasic(param.Type(), types.IsInteger) {
			const probe = 5
			few, more := f.iterations(l, call, class, env{param: {number, probe}}), f.iterations(l, call, class, env{param: {number, probe + 1}})
			if few != unlimited && more == few+1 {
				return count{few - probe, i + 1}
			}
		}
	}
	return count{N: n}
}

// countAt returns the count for a call of the function that it is from.
func (x *index) countAt(n count, call *ast.CallExpr) int {
	if n.Param == 0 {
		return n.N
	}
	if call != nil && n.Param <= len(call.Args) {
		if arg, known := x.integer(call.Args[n.Param-1]); known && arg > 0 {
			return arg + n.N
		}
	}
	return unlimited
}
