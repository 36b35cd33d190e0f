package model

import "go/types"

// Broken is what [Mentions] gives for a type that did not compile.
var Broken types.Object = types.NewTypeName(0, nil, "invalid type", types.Typ[types.Invalid])

// Mentions returns the names that are written when t is spelled out: types,
// and the fields and methods of literals. It leaves out type parameters.
func Mentions(t types.Type) []types.Object { return mentions(nil, t) }

func mentions(found []types.Object, t types.Type) []types.Object {
	switch t := t.(type) {
	case *types.Basic:
		switch t.Kind() {
		case types.Invalid:
			return append(found, Broken)
		case types.UnsafePointer:
			return append(found, types.Unsafe.Scope().Lookup(t.Name()))
		}
		if obj := types.Universe.Lookup(t.Name()); obj != nil {
			return append(found, obj)
		}
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}: // a defined type or an alias
		found = append(found, t.Obj())
		for arg := range t.TypeArgs().Types() {
			found = mentions(found, arg)
		}
	case *types.Map:
		return mentions(mentions(found, t.Key()), t.Elem())
	case interface{ Elem() types.Type }:
		return mentions(found, t.Elem())
	case *types.Struct:
		for field := range t.Fields() {
			found = mentions(append(found, field), field.Type())
		}
	case *types.Signature:
		return mentions(mentions(found, t.Params()), t.Results())
	case *types.Tuple:
		for v := range t.Variables() {
			found = mentions(found, v.Type())
		}
	case *types.Interface:
		for method := range t.ExplicitMethods() {
			found = mentions(append(found, method), method.Type())
		}
		for embedded := range t.EmbeddedTypes() {
			found = mentions(found, embedded)
		}
	case *types.Union:
		for term := range t.Terms() {
			found = mentions(found, term.Type())
		}
	}
	return found
}
