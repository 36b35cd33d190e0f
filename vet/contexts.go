package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// keyKind says how a function came by a key.
type keyKind int

const (
	noKey       keyKind = iota // the stub makes a random one
	newKey                     // chosen, and new each time the function runs
	constantKey                // the same for all calls
	steadyKey                  // derived, or computed from what the function is given
)

// marks is what a function has put in a context, as its callers see it.
type marks struct {
	Key      keyKind
	Shared   bool // by do.ShareRetries
	Inherits bool // it descends from the function's own context parameter
}

// A lineage is what a context carries, as seen within the function.
type lineage struct {
	key      keyKind
	keyFrom  []ast.Expr // what a steady key is computed from
	keyAt    token.Pos
	sharedAt token.Pos
	param    *types.Var // the parameter that it descends from
}

// over returns the lineage of a context that adds l to parent.
func (l lineage) over(parent lineage) lineage {
	if l.key == noKey {
		l.key, l.keyFrom, l.keyAt = parent.key, parent.keyFrom, parent.keyAt
	}
	if parent.sharedAt.IsValid() {
		l.sharedAt = parent.sharedAt
	}
	l.param = parent.param
	return l
}

// lineageOf traces a context back through the assignments above it.
func (c *checker) lineageOf(ctx ast.Expr) lineage {
	switch ctx := ast.Unparen(ctx).(type) {
	case *ast.Ident:
		v := c.variable(ctx)
		if value := c.latest(v, ctx.Pos()); value != nil {
			return c.lineageOf(value)
		}
		if v != nil && v.Kind() == types.ParamVar {
			return lineage{param: v}
		}
	case *ast.CallExpr:
		var own lineage
		switch path, name := c.called(ctx); {
		case path == doPath && name == "WithKey" && len(ctx.Args) == 2:
			own = c.keyedBy(ctx.Args[1])
		case path == doPath && name == "ShareRetries":
			own.sharedAt = ctx.Pos()
		case path == failsafePath && name == "Context": // of the execution that a closure is given
			return c.lineageOf(c.receiverOf(ctx.Fun))
		default:
			own = c.lineageAt(c.summary(c.callee(ctx)).Returns, ctx)
		}
		return own.over(c.lineageOf(c.contextOf(ctx)))
	}
	return lineage{}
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

// alwaysGiven reports whether every caller of a function passes, for its context
// parameter, one that has the property. Only an unexported function's callers
// are all in sight.
func (c *checker) alwaysGiven(param *types.Var, property func(lineage) bool) bool {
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
				if l := c.lineageOf(c.contextOf(call)); property(l) || c.alwaysGiven(l.param, property) {
					good++
				}
			}
		}
	}
	return uses > 0 && good == uses
}

func (c *checker) keyedBy(key ast.Expr) lineage {
	if c.info.Types[c.definition(key)].Value != nil {
		return lineage{key: constantKey, keyAt: key.Pos()}
	}
	return lineage{key: steadyKey, keyFrom: []ast.Expr{key}, keyAt: key.Pos()}
}

// keyArgument returns the part of a call's arguments that //do:key names.
func (c *checker) keyArgument(m method, call *ast.CallExpr) ast.Expr {
	key := call.Args[min(m.KeyParam, len(call.Args)-1)]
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

// lineageAt returns what a function's marks amount to where it is used.
func (c *checker) lineageAt(m marks, use ast.Expr) lineage {
	l := lineage{key: m.Key, keyAt: use.Pos()}
	if m.Key == steadyKey {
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

// marksOf returns a lineage as the callers of fn see it.
func (c *checker) marksOf(l lineage, fn *ast.FuncDecl) marks {
	m := marks{Key: l.key, Shared: l.sharedAt.IsValid(), Inherits: l.param != nil}
	if c.inputsOf(turn{parts: []ast.Node{fn.Body}}, l.keyFrom...).random {
		m.Key = newKey
	}
	return m
}
