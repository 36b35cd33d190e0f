package vet

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/types/typeutil"
)

// An index answers questions about the syntax of one package.
type index struct {
	info     *types.Info
	funcs    []*types.Func // those with a body, in source order
	decls    map[*types.Func]*ast.FuncDecl
	writes   map[*types.Var][]write
	tags     map[ast.Expr]ast.Expr   // the tag of the switch that each case is in
	narrowed map[*types.Var]ast.Expr // what the variable of each case of a type switch is from
	calls    []*ast.CallExpr
	loops    []ast.Stmt
}

// A write is something that may change a variable.
type write struct {
	place
	node  ast.Node
	value ast.Expr // what it is computed from; nil for a declaration, ++ and &
	whole bool     // the variable becomes value, or one of its results
}

// A place is a variable, or one field of it with all that is below.
type place struct{ root, field *types.Var }

func (p place) overlaps(q place) bool {
	return p.root == q.root && (p.field == nil || q.field == nil || p.field == q.field)
}

func newIndex(info *types.Info, files []*ast.File) *index {
	x := &index{
		info: info, narrowed: map[*types.Var]ast.Expr{},
		decls: map[*types.Func]*ast.FuncDecl{}, writes: map[*types.Var][]write{}, tags: map[ast.Expr]ast.Expr{},
	}
	for _, file := range files {
		for n := range ast.Preorder(file) {
			for _, w := range x.writesOf(n) {
				x.writes[w.root] = append(x.writes[w.root], w)
			}
			switch n := n.(type) {
			case *ast.FuncDecl:
				if fn, ok := info.Defs[n.Name].(*types.Func); ok && n.Body != nil {
					x.funcs, x.decls[fn] = append(x.funcs, fn), n
				}
			case *ast.CallExpr:
				x.calls = append(x.calls, n)
			case *ast.ForStmt, *ast.RangeStmt:
				x.loops = append(x.loops, n.(ast.Stmt))
			case *ast.TypeSwitchStmt:
				for _, clause := range n.Body.List {
					if v, ok := info.Implicits[clause].(*types.Var); ok {
						x.narrowed[v] = n.Assign.(*ast.AssignStmt).Rhs[0]
					}
				}
			case *ast.SwitchStmt:
				for _, clause := range n.Body.List {
					for _, e := range clause.(*ast.CaseClause).List {
						x.tags[e] = n.Tag
					}
				}
			}
		}
	}
	return x
}

// writesOf returns the writes of n itself, and not of the nodes in it. Setting
// a field is also a write of that field's own variable, for [index.definition].
func (x *index) writesOf(n ast.Node) (writes []write) {
	add := func(target, value ast.Expr, replaces bool) {
		v, p := x.variable(target), x.placeOf(target)
		if v != nil && v != p.root {
			writes = append(writes, write{place{root: v}, n, value, replaces})
		}
		if p.root != nil {
			writes = append(writes, write{p, n, value, replaces && v == p.root})
		}
	}
	switch n := n.(type) {
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			add(target, n.Rhs[min(i, len(n.Rhs)-1)], n.Tok == token.ASSIGN || n.Tok == token.DEFINE)
		}
	case *ast.ValueSpec:
		for i, name := range n.Names {
			if len(n.Values) > 0 {
				add(name, n.Values[min(i, len(n.Values)-1)], true)
			}
		}
	case *ast.KeyValueExpr:
		if v := x.variable(n.Key); v != nil && v.IsField() {
			writes = append(writes, write{place{root: v}, n, n.Value, true})
		}
	case *ast.IncDecStmt:
		add(n.X, nil, false)
	case *ast.RangeStmt:
		add(n.Key, n.X, false)
		add(n.Value, n.X, false)
	case *ast.CallExpr:
		for _, arg := range n.Args {
			if address, ok := arg.(*ast.UnaryExpr); ok && address.Op == token.AND {
				add(address.X, nil, false)
			}
		}
	}
	return writes
}

// object returns what a name or a selector refers to, or nil.
func (x *index) object(e ast.Expr) types.Object {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if fn, ok := x.info.Uses[e].(*types.Func); ok {
			return fn.Origin()
		}
		return x.info.ObjectOf(e)
	case *ast.SelectorExpr:
		return x.object(e.Sel)
	}
	return nil
}

func (x *index) variable(e ast.Expr) *types.Var {
	v, _ := x.object(e).(*types.Var)
	return v
}

func (x *index) placeOf(e ast.Expr) place {
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		return x.placeOf(e.X)
	case *ast.StarExpr:
		return x.placeOf(e.X)
	case *ast.SelectorExpr:
		if v := x.variable(e); v != nil && v.IsField() {
			p := x.placeOf(e.X)
			if p.field == nil {
				p.field = v
			}
			return p
		}
	}
	if v := x.variable(e); v != nil && !v.IsField() {
		return place{root: v}
	}
	return place{}
}

// definition follows variables and fields that the package sets in one place
// only, and returns the expression that e stands for.
func (x *index) definition(e ast.Expr) ast.Expr {
	for range 8 { // a, b = b, a would go round for ever
		v := x.variable(e)
		if v == nil || v.Kind() == types.ParamVar || len(x.writes[v]) != 1 || !x.writes[v][0].whole {
			break
		}
		e = x.writes[v][0].value
	}
	return ast.Unparen(e)
}

// integer returns the value of a constant, or of a variable that only holds one.
func (x *index) integer(e ast.Expr) (int, bool) {
	e = x.definition(e)
	if call, ok := e.(*ast.CallExpr); ok && x.info.Types[call.Fun].IsType() {
		return x.integer(call.Args[0])
	}
	if value := x.info.Types[e].Value; value != nil && constant.ToInt(value).Kind() == constant.Int {
		n, exact := constant.Int64Val(constant.ToInt(value))
		return int(n), exact && int64(int(n)) == n
	}
	return 0, false
}

// comparedWithNil returns the x of x == nil or x != nil, and nil for any other node.
func (x *index) comparedWithNil(n ast.Node) ast.Expr {
	if test, ok := n.(*ast.BinaryExpr); ok && x.info.Types[test.Y].IsNil() {
		return test.X
	}
	return nil
}

// callee returns the function or method that is called by name, or nil.
func (x *index) callee(call *ast.CallExpr) *types.Func {
	if fn, ok := typeutil.Callee(x.info, call).(*types.Func); ok {
		return fn.Origin()
	}
	return nil
}

// called returns the import path, without a major version, and the bare name of
// what is called. A built-in function has no path.
func (x *index) called(call *ast.CallExpr) (path, name string) {
	return nameOf(typeutil.Callee(x.info, call))
}

func nameOf(obj types.Object) (path, name string) {
	switch {
	case obj == nil:
		return "", ""
	case obj.Pkg() == nil:
		return "", obj.Name()
	}
	return withoutMajor(obj.Pkg().Path()), obj.Name()
}

// contextOf returns the first of a call's arguments that is a context, or nil.
func (x *index) contextOf(call *ast.CallExpr) ast.Expr {
	for _, arg := range call.Args {
		if isContext(x.info.TypeOf(arg)) {
			return arg
		}
	}
	return nil
}

// receiverOf returns the value that a method is selected from, or nil.
func (x *index) receiverOf(fun ast.Expr) ast.Expr {
	if sel, ok := ast.Unparen(fun).(*ast.SelectorExpr); ok && x.info.Selections[sel] != nil {
		return sel.X
	}
	return nil
}

// receiverAndArgs returns the receiver, if any, and the arguments with which a call runs
// fun. A method expression, as in T.M(t, 1), is given its receiver as the first argument.
func (x *index) receiverAndArgs(fun ast.Expr, call *ast.CallExpr) (ast.Expr, []ast.Expr) {
	sel, _ := ast.Unparen(fun).(*ast.SelectorExpr)
	if selection := x.info.Selections[sel]; selection != nil && selection.Kind() == types.MethodExpr && len(call.Args) > 0 {
		return call.Args[0], call.Args[1:]
	}
	return x.receiverOf(fun), call.Args
}

// signature returns the signature of a function's declaration or literal.
func (x *index) signature(fn ast.Node) *types.Signature {
	if decl, ok := fn.(*ast.FuncDecl); ok {
		return x.info.Defs[decl.Name].(*types.Func).Signature()
	}
	return x.info.TypeOf(fn.(*ast.FuncLit)).(*types.Signature)
}

func bodyOf(fn ast.Node) *ast.BlockStmt {
	if decl, ok := fn.(*ast.FuncDecl); ok {
		return decl.Body
	}
	return fn.(*ast.FuncLit).Body
}

func holds(n ast.Node, pos token.Pos) bool { return n.Pos() <= pos && pos < n.End() }
