package vet

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"slices"
)

// A value is what a walk knows of an expression.
type value struct {
	kind valueKind
	n    int // a number; 1 for true, and for an error that is marked for go-retry to retry
}

type valueKind int

const (
	unknown valueKind = iota
	number
	boolean
	null
	failure    // the failure of the call that the walk is about, perhaps wrapped
	otherError // any other error that is not nil
	permanent  // an error that is marked for a retry library not to retry
)

var yes, no = value{boolean, 1}, value{boolean, 0}

var markedFailure = value{failure, 1}

func (v value) isMarked() bool { return (v.kind == failure || v.kind == otherError) && v.n == 1 }

func boolValue(b bool) value {
	if b {
		return yes
	}
	return no
}

func (v value) not() value {
	if v.kind != boolean {
		return value{}
	}
	return boolValue(v == no)
}

// failures is a set of the two classes in which a call can fail.
type failures int

const (
	notRun failures = 1 << iota
	inDoubt
	anyFailure = notRun | inDoubt
)

// where returns the classes in f for which keep is true.
func (f failures) where(keep func(failures) bool) (kept failures) {
	for _, class := range []failures{notRun, inDoubt} {
		if f&class != 0 && keep(class) {
			kept |= class
		}
	}
	return kept
}

// An env holds the variables whose values are known. It is never changed.
type env map[*types.Var]value

func (e env) with(v *types.Var, to value) env {
	if e[v] == to {
		return e
	}
	changed := env{}
	maps.Copy(changed, e)
	if changed[v] = to; to.kind == unknown {
		delete(changed, v)
	}
	return changed
}

func (e env) String() (s string) {
	for _, v := range slices.SortedFunc(maps.Keys(e), func(a, b *types.Var) int { return cmp.Compare(a.Pos(), b.Pos()) }) {
		s += fmt.Sprint(v.Pos(), e[v])
	}
	return s
}

// eval returns the value of an expression, or of the last of its results.
func (w *walk) eval(expr ast.Expr, e env) value {
	if known := w.info.Types[expr]; known.IsNil() {
		return value{kind: null}
	} else if known.Value != nil && known.Value.Kind() == constant.Bool {
		return boolValue(constant.BoolVal(known.Value))
	}
	v := w.variable(expr)
	if n, ok := w.integer(expr); ok && (v == nil || !v.IsField()) {
		return value{number, n}
	}
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident, *ast.SelectorExpr:
		switch path, name := nameOf(w.object(expr)); {
		case path == doPath && name == "InDoubt" && w.class != 0:
			return boolValue(w.class == inDoubt)
		case v != nil && v.Kind() == types.PackageVar && isError(v.Type()):
			return value{kind: otherError}
		}
		return e[v]
	case *ast.UnaryExpr:
		if expr.Op == token.NOT {
			return w.eval(expr.X, e).not()
		}
	case *ast.BinaryExpr:
		return binary(w.eval(expr.X, e), expr.Op, w.eval(expr.Y, e))
	case *ast.CallExpr:
		return w.evalCall(expr, e)
	}
	return value{}
}

func binary(x value, op token.Token, y value) value {
	switch {
	case op == token.LAND:
		return binary(x.not(), token.LOR, y.not()).not()
	case op == token.LOR && (x == yes || y == yes):
		return yes
	case x.kind == unknown || y.kind == unknown:
		return value{}
	case op == token.LOR:
		return no
	case op == token.NEQ:
		return binary(x, token.EQL, y).not()
	case op == token.EQL && (x.kind != y.kind || x.kind <= null):
		return boolValue(x == y)
	case x.kind != number || y.kind != number:
		return value{}
	}
	switch op {
	case token.LSS, token.LEQ, token.GTR, token.GEQ:
		return boolValue(constant.Compare(constant.MakeInt64(int64(x.n)), op, constant.MakeInt64(int64(y.n))))
	case token.ADD, token.ADD_ASSIGN, token.INC:
		return value{number, x.n + y.n}
	case token.SUB, token.SUB_ASSIGN, token.DEC:
		return value{number, x.n - y.n}
	case token.MUL, token.MUL_ASSIGN:
		return value{number, x.n * y.n}
	}
	return value{}
}

func (w *walk) evalCall(call *ast.CallExpr, e env) value {
	result := w.info.TypeOf(call)
	path, name := w.called(call)
	switch {
	case call == w.call && endsInBool(result):
		return boolValue(w.trueIfFailed == (w.class != 0))
	case call == w.call:
		return w.outcome()
	case path == "" && name == "append" && w.mentionsFailure(call, e): // for errors.Join
		return value{kind: failure}
	case w.info.Types[call.Fun].IsType():
		return w.eval(call.Args[0], e)
	case path == "" && name == "len":
		return w.length(call.Args[0])
	case path == backoffPath && name == "Permanent", path == retryGoPath && name == "Unrecoverable":
		return value{kind: permanent}
	case path == goRetryPath && name == "RetryableError":
		if v := w.eval(call.Args[0], e); v.kind == null {
			return v
		} else if v.kind != failure {
			return value{otherError, 1}
		}
		return markedFailure
	case endsInError(result):
		switch {
		case isError(result) && w.mentionsFailure(call, e) && w.marks(call, e):
			return markedFailure
		case isError(result) && w.mentionsFailure(call, e):
			return value{kind: failure}
		case path == "errors" && name == "New", path == "fmt" && name == "Errorf":
			return value{kind: otherError}
		case w.othersSucceed:
			return value{kind: null}
		}
		return value{}
	}
	i := slices.IndexFunc(call.Args, func(arg ast.Expr) bool { return isError(w.info.TypeOf(arg)) })
	if i < 0 || !isBasic(result, types.IsBoolean) && (path != "errors" || name != "AsType") {
		return value{}
	}
	switch err := w.eval(call.Args[i], e); {
	case path == "errors" && err.kind == null:
		return no
	case path == "errors" && err.kind == failure:
		return w.matches(call, name)
	case err.kind == null: // a question about an error, such as isTransient(err)
		if answer := w.evalPredicate(call.Fun, i, err, w.class); answer.kind == boolean {
			return answer
		}
		return no
	case err.kind == failure:
		return w.evalPredicate(call.Fun, i, err, w.class)
	}
	return value{}
}

func (w *walk) mentionsFailure(call *ast.CallExpr, e env) bool {
	for n := range ast.Preorder(call) {
		if id, ok := n.(*ast.Ident); ok && e[w.variable(id)].kind == failure || n == w.call && w.class != 0 {
			return true
		}
	}
	return false
}

// marks reports whether a call that wraps the failure leaves it marked for go-retry:
// it is so already, or the callee may mark it.
func (w *walk) marks(call *ast.CallExpr, e env) bool {
	parts := []ast.Node{call}
	if decl := w.decls[w.callee(call)]; decl != nil {
		parts = append(parts, decl.Body)
	}
	for _, part := range parts {
		for n := range ast.Preorder(part) {
			if id, ok := n.(*ast.Ident); ok {
				if path, name := nameOf(w.object(id)); path == goRetryPath && name == "RetryableError" || e[w.variable(id)].isMarked() {
					return true
				}
			}
		}
	}
	return false
}

// length returns the length of an array, or of a slice that is a literal.
func (x *index) length(list ast.Expr) value {
	if array, ok := x.info.TypeOf(list).Underlying().(*types.Array); ok {
		return value{number, int(array.Len())}
	}
	if literal, ok := x.definition(list).(*ast.CompositeLit); ok && len(literal.Elts) > 0 {
		return value{number, len(literal.Elts)}
	}
	return value{}
}

// matches returns what errors.Is, As or AsType says of the call's failure.
func (w *walk) matches(call *ast.CallExpr, name string) value {
	if name == "Is" {
		return w.is(call.Args[1], w.class)
	}
	var target types.Type
	if results, ok := w.info.TypeOf(call).(*types.Tuple); ok {
		target = results.At(0).Type()
	} else {
		target = pointee(w.info.TypeOf(call.Args[1]))
	}
	if declared := typeName(target); declared != nil && !types.IsInterface(target) {
		if path, name := nameOf(declared); path == doPath && name == "Error" {
			return yes
		} else if !slices.Contains(causePackages, path) {
			return no
		}
	}
	return value{}
}

// causePackages declare the errors that a failure can have as its cause. One from
// anywhere else is the method's own, and the stub does not retry those.
var causePackages = []string{"context", "io", "net", "net/http", "net/url", "os", "syscall", "crypto/tls"}

// is returns whether a failure of the class matches target.
func (x *index) is(target ast.Expr, class failures) value {
	v := x.variable(target)
	if v == nil || v.Kind() != types.PackageVar {
		return value{}
	}
	switch path, name := nameOf(v); {
	case path == doPath && name == "ErrNotRun":
		return boolValue(class == notRun)
	case path == doPath && name == "ErrOutcomeUnknown":
		return boolValue(class == inDoubt)
	case path == doPath && name == "ErrReplayed" && class == inDoubt, slices.Contains(causePackages, path):
		return value{}
	}
	return no
}

// evalPredicate returns what a predicate of this package answers when its parameter i is err.
func (c *checker) evalPredicate(predicate ast.Expr, i int, err value, class failures) value {
	var fn ast.Node
	if literal, ok := c.definition(predicate).(*ast.FuncLit); ok {
		fn = literal
	} else if named, ok := c.object(predicate).(*types.Func); ok && c.decls[named] != nil {
		fn = c.decls[named]
	}
	if fn == nil || c.interpreting[fn] || i >= c.signature(fn).Params().Len() {
		return value{}
	}
	c.interpreting[fn] = true
	defer delete(c.interpreting, fn)
	w := walk{function: c.newFunction(fn), class: class}
	w.run(state{block: w.graph.Blocks[0], env: env{c.signature(fn).Params().At(i): err}})
	if answers := slices.Compact(w.returned); len(answers) == 1 {
		return answers[0]
	}
	return value{}
}
