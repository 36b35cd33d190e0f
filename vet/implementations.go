package vet

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// checkImplementations checks the methods that implement an annotated interface's.
func (c *checker) checkImplementations() {
	for _, fn := range c.funcs {
		var served []method
		for _, service := range c.services {
			if m, ok := c.methodIn(service.Type(), fn.Name()); ok && ownerOf(fn) != nil && implements(ownerOf(fn), service.Type()) {
				served = append(served, m)
				c.checkDerivedKeys(fn, m)
			}
		}
		if len(served) > 0 {
			// Of several interfaces with the method, it is written for one that gives it a transaction.
			m := served[max(0, slices.IndexFunc(served, func(m method) bool { return m.Policy.Transactional }))]
			c.checkArguments(fn, m)
			c.checkTransaction(fn, m)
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

// checkDerivedKeys finds the calls that would be new ones when a method runs again.
func (c *checker) checkDerivedKeys(fn *types.Func, m method) {
	why := "is retryable"
	if !m.Policy.Retryable {
		if why = "is transactional"; !m.Policy.Transactional {
			return
		}
	}
	for _, s := range c.sitesIn(c.decls[fn]) {
		// A wrapper that passes its own call on is a client, or the same method still.
		if s.callback != nil || s.Kind > httpRequest || s.Method.Policy.Retryable || s.Method.String() == m.String() || c.runsAfterCommit(s.pos) {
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
		does := fmt.Sprintf("calls %v, which is not retryable,", s.send)
		if s.Kind == httpRequest {
			does = "sends a " + s.Method.Name + s.through()
		}
		c.findf(s.pos, "derive", "%v %s and may run again, but %s with %s; %s", m, why, does, fault, advice)
	}
}
