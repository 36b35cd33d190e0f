package vet

import "go/types"

// shortName returns a name as its package's users write it, such as http.Client.Do.
func shortName(obj types.Object) string {
	if owner := ownerOf(obj); owner != nil {
		return obj.Pkg().Name() + "." + owner.Name() + "." + obj.Name()
	}
	return obj.Pkg().Name() + "." + obj.Name()
}

// ownerOf returns the type that declares a method, and nil for anything else.
func ownerOf(obj types.Object) *types.TypeName {
	if fn, ok := obj.(*types.Func); ok && fn.Signature().Recv() != nil {
		return typeName(fn.Signature().Recv().Type())
	}
	return nil
}

// typeName returns the declaration of T, given T or *T.
func typeName(t types.Type) *types.TypeName {
	if named, ok := types.Unalias(pointee(t)).(*types.Named); ok {
		return named.Obj()
	}
	return nil
}

func pointee(t types.Type) types.Type {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

func isContext(t types.Type) bool {
	name := typeName(t)
	return name != nil && name.Name() == "Context" && name.Pkg().Path() == "context"
}

func isError(t types.Type) bool {
	return t != nil && types.Identical(t, types.Universe.Lookup("error").Type())
}

func endsInError(results types.Type) bool { return isError(last(results)) }
func endsInBool(results types.Type) bool  { return isBasic(last(results), types.IsBoolean) }

// last returns the last type of a tuple, and any other type as it is.
func last(t types.Type) types.Type {
	if tuple, ok := t.(*types.Tuple); ok && tuple.Len() > 0 {
		return tuple.At(tuple.Len() - 1).Type()
	}
	return t
}

func underlies[T types.Type](t types.Type) bool {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok { // such as M ~map[K]V
		if constraint := param.Underlying().(*types.Interface); constraint.NumEmbeddeds() == 1 {
			if t = constraint.EmbeddedType(0); underlies[*types.Union](t) {
				t = t.Underlying().(*types.Union).Term(0).Type()
			}
		}
	}
	if t == nil {
		return false
	}
	_, ok := t.Underlying().(T)
	return ok
}

func isBasic(t types.Type, kind types.BasicInfo) bool {
	return underlies[*types.Basic](t) && !types.IsInterface(t) && t.Underlying().(*types.Basic).Info()&kind != 0
}
