package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
)

// inputs is what some expressions are computed from, as seen from one iteration.
type inputs struct {
	places  []place      // variables that outlive the iteration
	numbers []*types.Var // the integers that a helper passes to the literal that it repeats
	item    bool         // the loop's next item: its range variable, a receive, an iterator
	counter bool         // the number of the attempt
	random  bool         // the clock or a random value, read within the iteration
	opaque  bool         // the result of a call that may differ from iteration to iteration
}

// An iteration is the code that runs again each time.
type iteration struct {
	loop  *loop // nil if something else repeats it
	parts []ast.Node
	at    token.Pos    // of what repeats it
	given *ast.FuncLit // the literal that a helper repeats, if there is one
}

func (t iteration) holds(pos token.Pos) bool {
	return slices.ContainsFunc(t.parts, func(part ast.Node) bool { return holds(part, pos) })
}

var (
	attemptName  = regexp.MustCompile(`(?i)attempt|^try|tries|retry`)
	iteratorName = regexp.MustCompile(`^(?i:next|pop|scan|read|recv|receive|dequeue|take)([A-Z]|$)`)
	pureSources  = []string{"", "fmt", "strconv", "strings", "path", doPath}
)

func (c *checker) inputsOf(t iteration, exprs ...ast.Expr) (in inputs) {
	seen := map[*types.Var]bool{}
	var visit func(n ast.Node) bool
	read := func(p place) {
		switch {
		case isContext(p.root.Type()):
		case p.root.Kind() == types.RecvVar && p.field == nil: // its fields change for many reasons
		case !t.holds(p.root.Pos()):
			c.readOuter(&in, t, p)
		case !seen[p.root]:
			seen[p.root] = true
			if arg := c.bound[p.root]; arg != nil {
				ast.Inspect(arg, visit)
			} else if p.root.Kind() == types.ParamVar {
				in.opaque = true
				if t.given != nil && holds(t.given.Type, p.root.Pos()) && isBasic(p.root.Type(), types.IsInteger) {
					in.numbers = append(in.numbers, p.root)
				}
			}
			for _, w := range c.writes[p.root] {
				if w.value != nil {
					ast.Inspect(w.value, visit)
				} else if filler, ok := w.node.(*ast.CallExpr); ok && !slices.ContainsFunc(exprs, func(e ast.Expr) bool { return holds(filler, e.Pos()) }) {
					in.item = true // as in decoder.Decode(&job)
				}
			}
		}
	}
	visit = func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.UnaryExpr:
			in.item = in.item || n.Op == token.ARROW
		case *ast.CallExpr:
			path, name := c.called(n)
			in.random = in.random || c.isRandom(c.object(n.Fun))
			in.item = in.item || iteratorName.MatchString(name)
			picksObject := c.receiverOf(n.Fun) != nil && c.serviceOf(c.info.TypeOf(n)) != nil
			in.opaque = in.opaque || !slices.Contains(pureSources, path) && !picksObject
		case *ast.Ident, *ast.SelectorExpr:
			if p := c.placeOf(n.(ast.Expr)); p.root != nil {
				read(p)
				_, direct := n.(*ast.SelectorExpr)
				return direct && c.variable(n.(*ast.SelectorExpr).X) == nil // items[i].ID also reads i
			}
		}
		return true
	}
	for _, e := range exprs {
		if t.holds(e.Pos()) {
			ast.Inspect(e, visit)
		}
	}
	return in
}

// readOuter notes a variable that is declared outside the iteration, or by its loop.
func (c *checker) readOuter(in *inputs, t iteration, p place) {
	ranged, advanced := false, false
	if t.loop != nil {
		ranged = slices.ContainsFunc(c.writes[p.root], func(w write) bool { return w.node == t.loop.stmt })
		if stmt, ok := t.loop.stmt.(*ast.ForStmt); ok && stmt.Cond != nil {
			for n := range ast.Preorder(stmt.Cond) { // for rows.Next()
				if call, ok := n.(*ast.CallExpr); ok && len(call.Args) == 0 && c.receiverOf(call.Fun) != nil {
					advanced = advanced || c.placeOf(c.receiverOf(call.Fun)) == p
				}
			}
		}
	}
	switch {
	case isBasic(p.root.Type(), types.IsInteger) && attemptName.MatchString(p.root.Name()) && (ranged || c.writtenIn(t, p)):
		in.counter = true
	case ranged || advanced:
		in.item = true
	default:
		in.places = append(in.places, p)
	}
}

func (c *checker) writtenIn(t iteration, p place) bool {
	return slices.ContainsFunc(c.writes[p.root], func(w write) bool { return w.overlaps(p) && t.holds(w.node.Pos()) })
}

// differs reports whether the inputs plainly change from iteration to iteration.
func (c *checker) differs(t iteration, in inputs) bool {
	return in.item || in.counter || in.random || slices.ContainsFunc(in.places, func(p place) bool { return c.writtenIn(t, p) })
}
