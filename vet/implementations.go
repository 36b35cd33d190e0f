package vet

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// checkImplementations finds the methods that may run again, and whose own calls
// would then be new ones.
func (c *checker) checkImplementations() {
	services := slices.DeleteFunc(c.AllObjectFacts(), func(f analysis.ObjectFact) bool {
		service, ok := f.Fact.(*serviceFact)
		return !ok || service.Client
	})
	slices.SortFunc(services, func(a, b analysis.ObjectFact) int { return strings.Compare(a.Object.String(), b.Object.String()) })
	for _, fn := range c.funcs {
		for _, service := range services {
			if m, ok := c.methodIn(service.Object.Type(), fn.Name()); ok && ownerOf(fn) != nil && implements(ownerOf(fn), service.Object.Type()) {
				c.checkImplementation(fn, m)
			}
		}
	}
}

// implements reports whether a type, or a pointer to it, has an interface's
// methods. Where either is generic, names and arity have to do.
func implements(impl *types.TypeName, service types.Type) bool {
	iface, ok := service.Underlying().(*types.Interface)
	if !ok {
		return false
	}
	pointer := types.NewPointer(impl.Type())
	if !isGeneric(service) && !isGeneric(impl.Type()) {
		return types.Implements(pointer, iface)
	}
	for want := range iface.Methods() {
		found, _, _ := types.LookupFieldOrMethod(pointer, false, want.Pkg(), want.Name())
		if got, ok := found.(*types.Func); !ok || got.Signature().Params().Len() != want.Signature().Params().Len() {
			return false
		}
	}
	return true
}

func isGeneric(t types.Type) bool {
	generic, ok := t.(interface{ TypeParams() *types.TypeParamList })
	return ok && generic.TypeParams().Len() > 0
}

func (c *checker) checkImplementation(fn *types.Func, m method) {
	why := "is retryable"
	if !m.Policy.Retryable {
		if why = "is transactional"; !m.Policy.Transactional {
			return
		}
	}
	for _, s := range c.sitesIn(c.decls[fn]) {
		// A wrapper that passes its own call on is a client, or the same method still.
		if s.callback != nil || s.Method.Policy.Retryable || s.Method.String() == m.String() {
			continue
		}
		fault, advice := "no derived key", "pass do.WithKey(ctx, do.DeriveKey(ctx, \""+strings.ToLower(s.Method.Name)+"\"))"
		switch c.contextSummaryOf(s.contextState, c.decls[fn]).Key {
		case stableKey:
			continue
		case newKey:
			fault = "a key that is new on each run"
		case constantKey:
			fault = "a key that all its calls share"
		}
		if s.Method.KeyParam > 0 {
			advice = "make its //do:key argument with do.DeriveKey"
		}
		c.findf(s.pos, "derive", "%v %s and may run again, but calls %v, which is not retryable, with %s; %s", m, why, s.send, fault, advice)
	}
}
