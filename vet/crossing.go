package vet

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"maps"
	"slices"

	"github.com/dogen/dogen/internal/gen/jsontype"
	"github.com/dogen/dogen/internal/gen/model"
)

// A crossing checks the types that become JSON where the generator does not see them.
type crossing struct {
	*checker
	json   *jsontype.Checker
	faults jsontype.Tally
}

// checkCrossing applies the generator's rules to the type arguments of stubs and
// dispatchers, and to what orchestrators and steps store.
func (c *checker) checkCrossing() {
	x := &crossing{checker: c, json: jsontype.NewChecker(c.Pkg.Path())}
	for _, decl := range c.orchestrators {
		sig := c.signature(decl)
		if params := sig.Params(); params.Len() == 2 && sig.Results().Len() == 2 { // as flow.Register takes it
			x.check(params.At(1).Pos(), "orchestrator "+decl.Name.Name+": input", params.At(1).Type())
			x.check(decl.Type.Results.Pos(), "orchestrator "+decl.Name.Name+": result", sig.Results().At(0).Type())
		}
	}
	for _, call := range c.calls {
		x.checkSteps(call)
	}
	for _, id := range slices.SortedFunc(maps.Keys(c.info.Instances), func(a, b *ast.Ident) int { return cmp.Compare(a.Pos(), b.Pos()) }) {
		if fn, ok := c.object(id).(*types.Func); ok {
			x.checkInstance(id.Pos(), fn, slices.Collect(c.info.Instances[id].TypeArgs.Types()))
		}
	}
	for i, fault := range x.faults.Causes() {
		c.findf(fault.Pos, fmt.Sprint("value/", i), "%v", fault)
	}
}

func (x *crossing) check(pos token.Pos, what string, t types.Type) {
	x.faults.Add(pos, what, x.json.Check(t, pos))
}

// checkSteps checks the results of the functions that a call runs as steps.
func (x *crossing) checkSteps(call *ast.CallExpr) {
	for i, arg := range call.Args {
		if sig, ok := x.info.TypeOf(arg).Underlying().(*types.Signature); ok && sig.Results().Len() == 2 && x.runsAsStep(call, i) {
			x.check(call.Pos(), "the step's result", sig.Results().At(0).Type())
		}
	}
}

func (x *crossing) checkInstance(pos token.Pos, fn *types.Func, args []types.Type) {
	if flowFuncOf(fn).stores {
		for _, arg := range args {
			x.check(pos, shortName(fn), arg)
		}
	}
	for _, service := range x.services {
		api := model.APIOf(service.Name())
		if service.Pkg() != fn.Pkg() || !slices.Contains([]string{api.NewClient, api.NewDispatcher, api.NewNamespace, api.NewObjects}, fn.Name()) {
			continue
		}
		instance, err := types.Instantiate(nil, service.Type(), args, true)
		if err != nil {
			continue // dogen did not write the function
		}
		known := map[string]bool{} // the generator has reported these, or they are vouched for
		for _, v := range wireValues(service.Type()) {
			for _, f := range x.json.Check(v.Type(), pos) {
				known[f.Cause] = true
			}
		}
		for what, v := range wireValues(instance) {
			x.faults.Add(pos, shortName(service)+"."+what, slices.DeleteFunc(x.json.Check(v.Type(), pos), func(f jsontype.Finding) bool { return known[f.Cause] }))
		}
	}
}

// wireValues yields the parameters and results that an interface's methods send.
func wireValues(service types.Type) iter.Seq2[string, *types.Var] {
	return func(yield func(string, *types.Var) bool) {
		for m := range service.Underlying().(*types.Interface).Methods() {
			params, results := m.Signature().Params(), m.Signature().Results()
			for i := 1; i < params.Len(); i++ {
				if !yield(m.Name()+": parameter "+cmp.Or(params.At(i).Name(), fmt.Sprint("arg", i-1)), params.At(i)) {
					return
				}
			}
			for i := range results.Len() - 1 {
				if !yield(fmt.Sprint(m.Name(), ": result ", i+1), results.At(i)) {
					return
				}
			}
		}
	}
}
