package vet

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// A transportFact says what is known of an HTTP client or a RoundTripper. It is on
// a type, on a variable or a field that holds one, or on a function that returns one.
type transportFact struct {
	Retrier string   // what makes it send a request again, if anything does
	Keyed   bool     // it goes through do.RoundTripper
	Routes  []string // the patterns of do.IdempotentRoutes
}

func (*transportFact) AFact() {}

func (*transportFact) String() string { return "transport" }

func (f *transportFact) merge(other transportFact) {
	f.Retrier, f.Keyed, f.Routes = cmp.Or(f.Retrier, other.Retrier), f.Keyed || other.Keyed, append(f.Routes, other.Routes...)
}

// checkTransports finds a client that retries below dogen's own retries, and exports
// what the package's clients are.
func (c *checker) checkTransports() {
	for _, call := range c.calls {
		if path, name := c.called(call); path == doPath && (name == "WithHTTPClient" || name == "RoundTripper") && len(call.Args) > 0 {
			if retrier := c.transportOf(call.Args[0]).Retrier; retrier != "" && !c.retriesAreOff(retrier) {
				c.findf(call.Pos(), "transport", "do.%s is given a transport that retries (%s), so retries multiply, "+
					"and a call that has run may be reported as not run; give it one that sends each request once", name, retrier)
			}
		}
	}
	for _, obj := range c.info.Defs {
		if obj == nil || !c.exportsFacts || !obj.Exported() || obj.Parent() != nil && obj.Parent() != c.Pkg.Scope() || !sendsRequests(obj.Type()) {
			continue
		}
		if fact := c.newTracer().named(obj, nil, false); fact.Retrier != "" || fact.Keyed {
			c.ExportObjectFact(obj, &fact)
		}
	}
}

// retriesAreOff reports whether the package sets the RetryMax of go-retryablehttp to 0.
func (c *checker) retriesAreOff(retrier string) bool {
	for v, writes := range c.writes {
		if v.Name() == "RetryMax" && strings.HasPrefix(retrier, "retryablehttp.") {
			return !slices.ContainsFunc(writes, func(w write) bool { n, known := c.integer(w.value); return !known || n != 0 })
		}
	}
	return false
}

// sendsRequests reports whether t is an http.Client or a RoundTripper, or a function
// whose first result is one.
func sendsRequests(t types.Type) bool {
	if sig, ok := t.(*types.Signature); ok {
		t = sig.Results()
	}
	if results, ok := t.(*types.Tuple); ok {
		return results.Len() > 0 && sendsRequests(results.At(0).Type())
	}
	name := typeName(t)
	return name != nil && (name.Type().String() == "net/http.Client" || roundTripOf(t) != nil)
}

func roundTripOf(t types.Type) *types.Func {
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, "RoundTrip")
	fn, _ := obj.(*types.Func)
	return fn
}

// A tracer follows a client back to the transports that it is made of. A transport
// that is given another is taken to send through it.
type tracer struct {
	*checker
	seen map[types.Object]bool
}

func (c *checker) newTracer() tracer { return tracer{c, map[types.Object]bool{}} }

func (c *checker) transportOf(e ast.Expr) transportFact { return c.newTracer().expr(e, true) }

// expr follows parameters to the package's calls only if toCallers is set. Within a
// function's result it is not, since the call at hand has its own arguments.
func (t tracer) expr(e ast.Expr, toCallers bool) (fact transportFact) {
	if e == nil || !sendsRequests(t.info.TypeOf(e)) {
		return fact
	}
	if name := typeName(t.info.TypeOf(e)); name != nil {
		fact = t.named(name, nil, false)
	}
	var parts []ast.Expr
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		parts = []ast.Expr{e.X}
	case *ast.StarExpr:
		parts = []ast.Expr{e.X}
	case *ast.CompositeLit:
		for _, element := range e.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				element = pair.Value
			}
			parts = append(parts, element)
		}
	case *ast.CallExpr:
		fact.merge(t.call(e))
		parts = t.operands(e)
	case *ast.SelectorExpr:
		if path, name := nameOf(t.object(e)); path == "net/http" && name == "Transport" {
			parts = []ast.Expr{e.X}
		} else {
			fact.merge(t.named(t.object(e), e, toCallers))
		}
	case *ast.Ident:
		fact.merge(t.named(t.object(e), e, toCallers))
	}
	for _, part := range parts {
		fact.merge(t.expr(part, toCallers))
	}
	return fact
}

func (t tracer) call(call *ast.CallExpr) (fact transportFact) {
	switch path, name := t.called(call); {
	case path == doPath && name == "RoundTripper":
		fact.Keyed = true // and no retrier, as it sends the attempt of a stub only once
		for _, arg := range call.Args {
			if option, ok := t.definition(arg).(*ast.CallExpr); ok {
				if path, name := t.called(option); path == doPath && name == "IdempotentRoutes" {
					for _, pattern := range option.Args {
						fact.Routes = append(fact.Routes, t.text(pattern))
					}
				}
			}
		}
	case path == failsafePath+"/failsafehttp":
		for _, policy := range call.Args {
			if iterations, _ := t.failsafePolicy(policy); iterations != 1 {
				fact.Retrier = "failsafehttp." + name
			}
		}
	case t.callee(call) != nil:
		return t.named(t.callee(call), nil, false)
	}
	return fact
}

// named returns what is known of a type, of a function's result, or of a variable where it is used.
func (t tracer) named(obj types.Object, use ast.Expr, toCallers bool) (fact transportFact) {
	if obj == nil || obj.Pkg() == nil || t.seen[obj] {
		return fact
	}
	t.seen[obj] = true
	if obj.Pkg() != t.Pkg {
		t.ImportObjectFact(obj, &fact)
	}
	switch obj := obj.(type) {
	case *types.TypeName:
		// The loop of x/net's HTTP/2 resends only what no server has taken, as net/http's does.
		if !isBelow(t.Pkg.Path(), "golang.org/x/net") && t.sendsOf(roundTripOf(obj.Type()), map[*types.Func]int{}) > 1 {
			fact.Retrier = shortName(obj)
		}
	case *types.Func:
		if decl := t.decls[obj]; decl != nil {
			for n := range ast.Preorder(decl.Body) {
				if ret, ok := n.(*ast.ReturnStmt); ok && len(ret.Results) > 0 {
					fact.merge(t.expr(ret.Results[0], false))
				}
			}
		}
	case *types.Var:
		for _, value := range t.valuesOf(obj, use, toCallers) {
			fact.merge(t.expr(value, toCallers))
		}
	}
	return fact
}

// valuesOf returns what a variable, or its Transport, may have been set to when it is used.
func (x *index) valuesOf(v *types.Var, use ast.Expr, toCallers bool) (values []ast.Expr) {
	writes := slices.Clip(x.writes[v])
	if transport, _, _ := types.LookupFieldOrMethod(v.Type(), true, nil, "Transport"); v.IsField() && transport != nil {
		field, _ := transport.(*types.Var)
		for _, w := range x.writes[field] {
			if assign, ok := w.node.(*ast.AssignStmt); ok && x.variable(x.receiverOf(assign.Lhs[0])) == v {
				writes = append(writes, w)
			}
		}
	}
	for _, w := range writes {
		if use == nil || w.node.End() <= use.Pos() || (v.IsField() || v.Kind() == types.PackageVar) && !holds(w.node, use.Pos()) {
			values = append(values, w.value)
		}
	}
	if toCallers && v.Kind() == types.ParamVar {
		for _, call := range x.calls {
			if fn := x.callee(call); x.decls[fn] != nil {
				if i := slices.Index(slices.Collect(fn.Signature().Params().Variables()), v); i >= 0 && i < len(call.Args) {
					values = append(values, call.Args[i])
				}
			}
		}
	}
	return values
}

// sendsOf returns 0 if a function of this package sends no request, 1 if it sends
// one, and 2 if it does so in a loop or under a retry helper.
func (c *checker) sendsOf(fn *types.Func, known map[*types.Func]int) (sends int) {
	if n, started := known[fn]; started || c.decls[fn] == nil {
		return n
	}
	known[fn] = 0
	ast.PreorderStack(c.decls[fn].Body, nil, func(n ast.Node, stack []ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		if !ok || c.callee(call) == nil || c.callee(call).Pkg() == nil {
			return true
		}
		here := c.sendsOf(c.callee(call), known)
		if callee := c.callee(call); callee.Name() == "RoundTrip" || shortName(callee) == "http.Client.Do" {
			here = max(here, 1)
		}
		if here > 0 && slices.ContainsFunc(stack, func(outer ast.Node) bool { return c.repeats(outer, call) }) {
			here = 2
		}
		sends = max(sends, here)
		return true
	})
	known[fn] = sends
	return sends
}

// repeats reports whether outer is a loop, or a call of a retry helper, that runs inner.
func (c *checker) repeats(outer, inner ast.Node) bool {
	switch outer := outer.(type) {
	case *ast.ForStmt, *ast.RangeStmt:
		return true
	case *ast.CallExpr:
		if i := slices.IndexFunc(outer.Args, func(arg ast.Expr) bool { return holds(arg, inner.Pos()) }); i >= 0 {
			r, retries := c.retrierOf(outer, i)
			return retries && r.Iterations != count{N: 1}
		}
	}
	return false
}
