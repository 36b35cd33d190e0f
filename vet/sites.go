package vet

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A site is a send within the function that is being checked.
type site struct {
	send
	contextState
	pos      token.Pos  // where it is reported
	args     []ast.Expr // what its arguments are computed from
	stubs    []ast.Expr // what its stub is computed from
	captured *types.Var // an error outside its closure that gets its failure
	closures []ast.Node // the literals that it was found in

	// A call of a function parameter is followed as if it were a stub's, to
	// learn whether the function is a retry helper.
	callback   *types.Var
	iterations count
	retriedOn  failures
	markedOnly bool
}

// sitesIn checks the loops of a declaration or a literal, and returns its sends.
func (c *checker) sitesIn(fn ast.Node) (all []site) {
	if known, started := c.sites[fn]; started {
		return slices.Clone(known)
	}
	c.sites[fn] = nil
	var f *function
	take := func(n ast.Node, sites []site) {
		for _, s := range sites {
			if s.Kind != stubCall {
				all = append(all, s)
				continue
			}
			if f == nil {
				f = c.newFunction(fn)
			}
			f.trueIfFailed, f.captured, f.marked = s.TrueIfFailed, s.captured, s.Marked
			for _, l := range f.loopsAround(n) {
				f.checkLoop(l, n, &s)
			}
			f.checkRecursion(n, &s)
			if s.captured = f.capturedBy(n); s.captured == nil {
				s.Surfaces, s.TrueIfFailed = f.returnedFailures(n, s.Surfaces)
				s.Marked = f.markedFailures(n, s.Surfaces)
			}
			all = append(all, s)
		}
	}
	followed := map[ast.Expr]bool{} // literals that count where they are used
	ast.Inspect(bodyOf(fn), func(n ast.Node) bool {
		for _, w := range c.writesOf(n) {
			if w.whole && w.root.Kind() == types.LocalVar && len(c.writes[w.root]) == 1 {
				followed[ast.Unparen(w.value)] = true
			}
		}
		switch n := n.(type) {
		case *ast.CallExpr:
			for _, e := range append([]ast.Expr{n.Fun}, n.Args...) {
				followed[ast.Unparen(e)] = true
			}
			take(n, c.sitesAt(n))
		case *ast.FuncLit:
			if !followed[n] {
				sites := c.sitesOf(n, nil)
				for i := range sites {
					sites[i].Surfaces = 0
				}
				take(n, sites)
			}
			return false
		}
		return true
	})
	c.sites[fn] = all
	return slices.Clone(all)
}

// sitesAt returns the sends of a call: the callee's, and those of the functions
// that it is given.
func (c *checker) sitesAt(call *ast.CallExpr) []site {
	if c.info.Types[call.Fun].IsType() {
		return c.sitesOf(call.Args[0], nil)
	}
	sites := c.sitesOf(call.Fun, call)
	for i, arg := range call.Args {
		if !underlies[*types.Signature](c.info.TypeOf(arg)) {
			continue
		}
		r, retries := c.retrierOf(call, i)
		for _, s := range c.sitesOf(arg, nil) {
			if retries && s.Kind == stubCall {
				c.checkRetrier(r, call, arg, &s)
			} else {
				c.bind(&s, arg, call)
			}
			s.InStep = s.InStep || c.runsAsStep(call, i)
			sites = append(sites, s)
		}
	}
	for i := range sites {
		if result := c.info.TypeOf(call); !endsInError(result) && !endsInBool(result) && sites[i].captured == nil {
			sites[i].Surfaces = 0
		}
	}
	return sites
}

// sitesOf returns the sends of running fun: by call, or if that is nil, by
// whatever it is passed to.
func (c *checker) sitesOf(fun ast.Expr, call *ast.CallExpr) (sites []site) {
	use := fun
	if call != nil {
		use = call
	}
	if v := c.variable(fun); v == nil || !v.IsField() { // others may set a field too
		fun = c.definition(fun)
	}
	if generic, ok := fun.(*ast.IndexExpr); ok && c.variable(generic.X) == nil {
		fun = generic.X
	}
	once := send{Calls: 1, Allowances: 1, Surfaces: anyFailure}
	m, isStub := c.methodOf(fun)
	switch literal, _ := fun.(*ast.FuncLit); {
	case isStub:
		return []site{c.stubSite(once, m, fun, use)}
	case literal != nil:
		sites = c.sitesIn(literal)
		for i := range sites {
			s := &sites[i]
			s.closures = append(slices.Clip(s.closures), literal)
			s.Outer = s.Outer || c.roles[literal] != 0 && s.param != nil && s.param.Pos().IsValid() && !holds(literal, s.param.Pos())
			if call != nil {
				c.bind(s, literal, call)
			}
		}
		for i, params := 0, c.signature(literal).Params(); call != nil && i < min(params.Len(), len(call.Args)); i++ {
			c.bound[params.At(i)] = call.Args[i]
		}
		return sites
	}
	switch obj := c.object(fun).(type) {
	case *types.Var:
		if sig, ok := obj.Type().Underlying().(*types.Signature); ok && obj.Kind() == types.ParamVar && endsInError(sig.Results()) {
			return []site{{send: once, pos: use.Pos(), args: slices.DeleteFunc(c.operands(use), c.describesAttempt), callback: obj, iterations: count{N: 1}}}
		}
	case *types.Func:
		if s, ok := c.librarySite(obj, call); ok {
			return []site{s}
		}
		for _, known := range c.summary(obj).Sends {
			sites = append(sites, c.helperSite(known, obj, use))
		}
	}
	return sites
}

// describesAttempt reports whether an argument that a helper gives its callback may
// only say which attempt this is, as a number or the last error does.
func (c *checker) describesAttempt(arg ast.Expr) bool {
	t := c.info.TypeOf(arg)
	return isError(t) || isBasic(t, types.IsInteger) && !slices.ContainsFunc(c.writes[c.placeOf(arg).root], func(w write) bool {
		loop, ok := w.node.(*ast.RangeStmt)
		return ok && loop.Value != nil && c.variable(loop.Value) == w.root
	})
}

// librarySite returns the send of a call that is not a stub's, and whose context matters.
func (c *checker) librarySite(fn *types.Func, call *ast.CallExpr) (site, bool) {
	if call == nil || fn.Pkg() == nil {
		return site{}, false
	}
	s := site{send: send{Method: method{Service: fn.Pkg().Name(), Name: fn.Name()}}, pos: call.Pos()}
	switch path, name := nameOf(fn); {
	case flowFuncOf(fn).inRun:
		s.Kind, s.contextState = flowCall, c.contextStateOf(c.contextOf(call))
	case path == "context" && (name == "Err" || name == "Done" || name == "Cause") && !c.isThirdParty:
		s.Kind, s.contextState = contextRead, c.contextStateOf(cmp.Or(c.contextOf(call), c.receiverOf(call.Fun)))
	default:
		return c.requestSite(fn, call)
	}
	return s, true
}

func (c *checker) stubSite(once send, m method, fun, use ast.Expr) site {
	stub, args := c.receiverOf(fun), []ast.Expr(nil)
	if call, ok := use.(*ast.CallExpr); ok {
		stub, args = c.receiverAndArgs(fun, call)
	}
	s := site{send: once, pos: use.Pos(), stubs: []ast.Expr{stub}}
	s.Method = c.withOptions(m, stub)
	for n := range ast.Preorder(c.definition(stub)) {
		switch n := n.(type) {
		case *ast.IndexExpr:
			s.Routed = true
		case *ast.CallExpr:
			s.Routed = s.Routed || c.receiverOf(n.Fun) != nil
		}
	}
	if len(args) > 0 {
		s.args, s.contextState = args[1:], c.contextStateOf(args[0])
		if m.KeyParam > 0 {
			s.contextState = c.keyedBy(c.keyArgument(m, args)).addedTo(s.contextState)
		}
	} else if m.KeyParam > 0 {
		s.key = stableKey
	}
	return s
}

func (c *checker) helperSite(known summarized, helper *types.Func, use ast.Expr) site {
	s := site{send: known.Send, contextState: c.contextStateAt(known.Context, use), pos: use.Pos()}
	s.Via = append([]string{shortName(helper)}, s.Via...)
	for _, operand := range c.operands(use) {
		if c.serviceOf(c.info.TypeOf(operand)) != nil {
			s.stubs, s.Method = append(s.stubs, operand), c.withOptions(s.Method, operand)
		} else {
			s.args = append(s.args, operand)
		}
	}
	if known.Context.Inherits {
		s.param = types.NewParam(token.NoPos, nil, "", nil) // stands for the helper's own until it is bound
		if call, ok := use.(*ast.CallExpr); ok {
			c.bind(&s, call.Fun, call)
		}
	}
	return s
}

// bind gives a send of fun, whose context is fun's parameter, the context of call.
func (c *checker) bind(s *site, fun ast.Expr, call *ast.CallExpr) {
	if s.param == nil || s.param.Pos().IsValid() && !holds(c.definition(fun), s.param.Pos()) {
		return
	}
	ctx := c.contextOf(call)
	if path, _ := c.called(call); path == failsafePath {
		settings, _ := c.settings(failsafePath, c.operands(call)...)
		for _, setting := range settings {
			ctx = cmp.Or(c.contextOf(setting), ctx)
		}
	}
	parent := c.contextStateOf(ctx)
	if parent.sharedAt.IsValid() {
		s.Allowances = 1
	}
	if s.PerItem && s.key == noKey && parent.key != noKey {
		c.findKeyReused(s, parent.keyAt, call.Pos())
	}
	s.contextState = s.addedTo(parent)
}
