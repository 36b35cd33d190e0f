package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// keyKind says how a function came by a key.
type keyKind int

const (
	noKey       keyKind = iota // the stub makes a random one
	newKey                     // chosen, and new each time the function runs
	constantKey                // the same for all calls
	stableKey                  // derived, or computed from what the function is given
)

// contextSummary is what a function has put in a context, as its callers see it.
type contextSummary struct {
	Key             keyKind
	Shared          bool // by do.ShareRetries
	Inherits        bool // it descends from the function's own context parameter
	Detached, Timed bool
}

// A contextState is what a context carries, as seen within the function.
type contextState struct {
	key      keyKind
	keyFrom  []ast.Expr // what a stable key is computed from
	keyAt    token.Pos
	sharedAt token.Pos
	param    *types.Var // the parameter that it descends from
	detached bool       // it is not one that was passed down, so it cannot be a run's
	timed    bool       // it has a deadline on the real clock
}

// addedTo returns the contextState of a context that adds l to parent.
func (l contextState) addedTo(parent contextState) contextState {
	if l.key == noKey {
		l.key, l.keyFrom, l.keyAt = parent.key, parent.keyFrom, parent.keyAt
	}
	if parent.sharedAt.IsValid() {
		l.sharedAt = parent.sharedAt
	}
	l.param, l.detached, l.timed = parent.param, l.detached || parent.detached, l.timed || parent.timed
	return l
}

// contextStateOf traces a context back through the assignments above it.
func (c *checker) contextStateOf(ctx ast.Expr) contextState {
	switch ctx := ast.Unparen(ctx).(type) {
	case *ast.Ident:
		v := c.variable(ctx)
		if value := c.latest(v, ctx.Pos()); value != nil {
			if l := c.contextStateOf(value); !l.detached || !c.replacesNil(v, value) {
				return l
			}
		}
		if v != nil && v.Kind() == types.ParamVar {
			return contextState{param: v}
		}
		return contextState{detached: v != nil && v.Kind() == types.PackageVar}
	case *ast.SelectorExpr:
		root := c.placeOf(ctx).root
		return contextState{detached: root != nil && (root.Kind() == types.PackageVar ||
			slices.ContainsFunc(c.orchestrators, func(decl *ast.FuncDecl) bool { return c.signature(decl).Recv() == root }))}
	case *ast.CallExpr:
		var own contextState
		switch path, name := c.called(ctx); {
		case path == doPath && name == "WithKey" && len(ctx.Args) == 2:
			own = c.keyedBy(ctx.Args[1])
		case path == doPath && name == "ShareRetries":
			own.sharedAt = ctx.Pos()
		case path == "context" && (name == "Background" || name == "TODO"):
			own.detached = true
		case path == "context" && (strings.HasPrefix(name, "WithTimeout") || strings.HasPrefix(name, "WithDeadline")):
			own.timed = true
		case path == "context" && name == "WithoutCancel":
			own = c.contextStateOf(ctx.Args[0])
			own.timed = false
			return own
		case path == failsafePath && name == "Context": // of the execution that a closure is given
			return c.contextStateOf(c.receiverOf(ctx.Fun))
		default:
			own = c.contextStateAt(c.summary(c.callee(ctx)).Returns, ctx)
		}
		return own.addedTo(c.contextStateOf(c.contextOf(ctx)))
	}
	return contextState{}
}

// replacesNil reports whether v is given the value under a test of whether it is nil.
func (c *checker) replacesNil(v *types.Var, value ast.Expr) (replaces bool) {
	for _, file := range c.Files {
		ast.Inspect(file, func(n ast.Node) bool {
			if test, ok := n.(*ast.IfStmt); ok && holds(test, value.Pos()) {
				replaces = replaces || c.variable(c.comparedWithNil(test.Cond)) == v
			}
			return n != nil && holds(n, value.Pos())
		})
	}
	return replaces
}

// latest returns the last value that v was given above pos. A branch that pos is
// not in counts, since a key is often chosen under a condition, unless it is an
// alternative to pos or never gets there.
func (c *checker) latest(v *types.Var, pos token.Pos) (value ast.Expr) {
	for _, w := range c.writes[v] {
		if w.whole && v.Kind() != types.PackageVar && w.node.End() <= pos && c.leadsTo(w.node, pos) {
			value = w.value
		}
	}
	return value
}

func (c *checker) leadsTo(from ast.Node, pos token.Pos) bool {
	leads := true
	for _, file := range c.Files {
		ast.Inspect(file, func(n ast.Node) bool {
			if n == nil || !holds(n, from.Pos()) {
				return false
			}
			switch n := n.(type) {
			case *ast.IfStmt:
				leads = leads && (n.Else == nil || !holds(n.Body, from.Pos()) || !holds(n.Else, pos))
			case *ast.FuncLit:
				leads = leads && holds(n, pos)
			case *ast.BlockStmt:
				switch n.List[len(n.List)-1].(type) {
				case *ast.ReturnStmt:
					leads = leads && holds(n, pos)
				case *ast.CaseClause:
					for _, clause := range n.List {
						leads = leads && (!holds(clause, pos) || holds(clause, from.Pos()))
					}
				}
			}
			return true
		})
	}
	return leads
}

// allCallersPass reports whether every caller of a function passes, for its context
// parameter, one that has the property. Only an unexported function's callers
// are all in sight.
func (c *checker) allCallersPass(param *types.Var, property func(contextState) bool) bool {
	i := slices.IndexFunc(c.funcs, func(fn *types.Func) bool { return param != nil && holds(c.decls[fn].Type, param.Pos()) })
	if i < 0 || c.funcs[i].Exported() || c.interpreting[c.decls[c.funcs[i]].Type] {
		return false
	}
	fn := c.funcs[i]
	c.interpreting[c.decls[fn].Type] = true
	defer delete(c.interpreting, c.decls[fn].Type)
	uses, good := 0, 0
	for _, file := range c.Files {
		for n := range ast.Preorder(file) {
			if id, ok := n.(*ast.Ident); ok && id != c.decls[fn].Name && c.object(id) == fn {
				uses++
			} else if call, ok := n.(*ast.CallExpr); ok && c.callee(call) == fn {
				if l := c.contextStateOf(c.contextOf(call)); property(l) || c.allCallersPass(l.param, property) {
					good++
				}
			}
		}
	}
	return uses > 0 && good == uses
}

func (c *checker) keyedBy(key ast.Expr) contextState {
	if c.info.Types[c.definition(key)].Value != nil {
		return contextState{key: constantKey, keyAt: key.Pos()}
	}
	return contextState{key: stableKey, keyFrom: []ast.Expr{key}, keyAt: key.Pos()}
}

// keyArgument returns the part of a call's arguments that //do:key names.
func (c *checker) keyArgument(m method, args []ast.Expr) ast.Expr {
	key := args[min(m.KeyParam, len(args)-1)]
	for _, field := range m.KeyFields {
		value := c.definition(key)
		if address, ok := value.(*ast.UnaryExpr); ok {
			value = address.X
		}
		if literal, ok := value.(*ast.CompositeLit); ok {
			for _, element := range literal.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok && types.ExprString(pair.Key) == field {
					key = pair.Value
				}
			}
		}
	}
	return key
}

// contextStateAt returns what a function's contextSummary amounts to where it is used.
func (c *checker) contextStateAt(m contextSummary, use ast.Expr) contextState {
	l := contextState{key: m.Key, keyAt: use.Pos(), detached: m.Detached, timed: m.Timed}
	if m.Key == stableKey {
		l.keyFrom = c.operands(use)
	}
	if m.Shared {
		l.sharedAt = use.Pos()
	}
	return l
}

// operands returns the receiver and the arguments of a call or a method value.
func (x *index) operands(use ast.Expr) (operands []ast.Expr) {
	if call, ok := use.(*ast.CallExpr); ok {
		use, operands = call.Fun, append(operands, call.Args...)
	}
	if receiver := x.receiverOf(use); receiver != nil {
		operands = append(operands, receiver)
	}
	return operands
}

// contextSummaryOf returns a contextState as the callers of fn see it.
func (c *checker) contextSummaryOf(l contextState, fn *ast.FuncDecl) contextSummary {
	m := contextSummary{Key: l.key, Shared: l.sharedAt.IsValid(), Inherits: l.param != nil, Detached: l.detached, Timed: l.timed}
	if c.inputsOf(iteration{parts: []ast.Node{fn.Body}}, l.keyFrom...).random {
		m.Key = newKey
	}
	return m
}
