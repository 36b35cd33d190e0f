package vet

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// A flowFunc is what vet knows of a function of package flow.
type flowFunc struct {
	runs     role // how it runs the functions that it is given
	inRun    bool // it must be given the context of the run, or of the branch that calls it
	stores   bool // values of its type arguments are stored as JSON
	stepOnly bool // it leaves no record, so an orchestrator may call it only inside a step
}

// A role says how flow runs a function.
type role int

const (
	asStep   role = iota + 1 // once; a replay gets its outcome from the history
	asBranch                 // on every execution, beside others
)

// flowFuncs is by name, and for a method by Type.Name. Type.* stands for the rest of a
// type's methods. A function that is not listed is harmless.
var flowFuncs = map[string]flowFunc{
	"Step":              {inRun: true, runs: asStep},
	"All":               {inRun: true, runs: asBranch},
	"AllLimit":          {inRun: true, runs: asBranch},
	"First":             {inRun: true, runs: asBranch},
	"Wait":              {inRun: true, stores: true},
	"WaitTimeout":       {inRun: true, stores: true},
	"ContinueAsNew":     {stores: true},
	"Orchestrator.Call": {inRun: true},
	"Sleep":             {inRun: true},
	"Now":               {inRun: true},
	"NewID":             {inRun: true},
	"Changed":           {inRun: true},
	"Register":          {stores: true},
	"Orchestrator.*":    {stepOnly: true},
	"Engine.*":          {stepOnly: true},
}

func flowFuncOf(obj types.Object) flowFunc {
	if path, _ := nameOf(obj); path != flowPath {
		return flowFunc{}
	}
	known, listed := flowFuncs[strings.TrimPrefix(shortName(obj), "flow.")]
	if owner := ownerOf(obj); !listed && owner != nil {
		return flowFuncs[owner.Name()+".*"]
	}
	return known
}

// flowCall returns what is known of the function that is called, if it is flow's.
func (x *index) flowCall(call *ast.CallExpr) flowFunc {
	if fn := x.callee(call); fn != nil {
		return flowFuncOf(fn)
	}
	return flowFunc{}
}

// runsAsStep reports whether argument i of a call only runs inside flow.Step.
func (c *checker) runsAsStep(call *ast.CallExpr, i int) bool {
	fn := c.callee(call)
	return fn != nil && fn.Pkg() != nil && underlies[*types.Signature](c.info.TypeOf(call.Args[i])) &&
		(flowFuncOf(fn).runs == asStep || slices.Contains(c.scanOf(fn).Steps, i))
}

// branchesOf returns the literals that a call runs as branches. It finds them in
// variables, in slices, and in the closures that make them.
func (x *index) branchesOf(call *ast.CallExpr) (branches []*ast.FuncLit) {
	if x.flowCall(call).runs != asBranch {
		return nil
	}
	for _, arg := range call.Args {
		seen := map[*types.Var]bool{}
		var visit func(n ast.Node) bool
		visit = func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncLit:
				if sig := x.signature(n); sig.Params().Len() > 0 && isContext(sig.Params().At(0).Type()) && endsInError(sig.Results()) {
					branches = append(branches, n)
					return false
				}
			case *ast.Ident:
				if v := x.variable(n); v != nil && v.Kind() == types.LocalVar && !seen[v] && holdsFunctions(v.Type()) {
					seen[v] = true
					for _, w := range x.writes[v] {
						if w.value != nil {
							ast.Inspect(w.value, visit)
						}
					}
				}
			}
			return true
		}
		ast.Inspect(arg, visit)
	}
	return branches
}

func holdsFunctions(t types.Type) bool {
	if list, ok := t.Underlying().(*types.Slice); ok {
		t = list.Elem()
	}
	return underlies[*types.Signature](t)
}

// findRoles notes which of the package's literals are steps and which are branches.
func (c *checker) findRoles() {
	for _, call := range c.calls {
		for i, arg := range call.Args {
			if literal, ok := c.definition(arg).(*ast.FuncLit); ok && c.runsAsStep(call, i) {
				c.roles[literal] = asStep
			}
		}
		for _, literal := range c.branchesOf(call) {
			c.roles[literal] = asBranch
		}
	}
}

// repeatsSteps reports whether what an iteration repeats are steps of a run: it is
// in an orchestrator or pauses with flow, and is not itself inside a step.
func (c *checker) repeatsSteps(t iteration) bool {
	for literal, role := range c.roles {
		if role == asStep && holds(literal, t.at) {
			return false
		}
	}
	return slices.ContainsFunc(c.orchestrators, func(decl *ast.FuncDecl) bool { return holds(decl, t.at) }) ||
		slices.ContainsFunc(c.calls, func(call *ast.CallExpr) bool { return t.holds(call.Pos()) && c.flowCall(call).inRun })
}
