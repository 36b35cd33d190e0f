package jsontype

import (
	"go/types"
	"slices"

	"github.com/dogen/dogen/internal/shared/jsonrule"
)

var (
	bytesType = types.NewSlice(types.Typ[types.Byte])
	errorType = types.Universe.Lookup("error").Type()

	marshal   = signature(nil, []types.Type{bytesType, errorType})
	unmarshal = signature([]types.Type{bytesType}, []types.Type{errorType})
	transfer  = signature([]types.Type{bytesType}, []types.Type{types.Typ[types.Int], errorType})
)

func signature(params, results []types.Type) *types.Signature {
	tuple := func(ts []types.Type) *types.Tuple {
		var vars []*types.Var
		for _, t := range ts {
			vars = append(vars, types.NewParam(0, nil, "", t))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, tuple(params), tuple(results), false)
}

// method is a method that was found, or the zero value.
type method struct {
	name  string
	index []int // of the embedded fields that promote it
}

// find returns the first of the named methods that a value of type t has with
// the given signature. An addressable value also has its pointer's methods.
func find(t types.Type, addressable bool, sig *types.Signature, names ...string) method {
	for _, name := range names {
		obj, index, _ := types.LookupFieldOrMethod(t, addressable, nil, name)
		if fn, ok := obj.(*types.Func); ok && types.Identical(fn.Type(), sig) {
			return method{name, index[:len(index)-1]}
		}
	}
	return method{}
}

func encoder(t types.Type, addressable bool) method {
	return find(t, addressable, marshal, jsonrule.MarshalJSON, jsonrule.MarshalText)
}

func decoder(t types.Type) method {
	return find(t, true, unmarshal, jsonrule.UnmarshalJSON, jsonrule.UnmarshalText)
}

// Marshals reports whether t encodes itself, so that its fields say nothing
// about its JSON.
func Marshals(t types.Type) bool { return encoder(t, true).name != "" }

// MarshalsText reports whether t or its pointer is an encoding.TextMarshaler.
func MarshalsText(t types.Type) bool { return find(t, true, marshal, jsonrule.MarshalText).name != "" }

func isStream(t types.Type) bool { return find(t, true, transfer, "Read", "Write").name != "" }

// Is reports whether t is defined as a basic type with one of the properties.
func Is(t types.Type, info types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&info != 0
}

// Terms returns the types that a type parameter's constraint lists, or nothing
// if it lists none.
func Terms(t types.Type) []types.Type {
	switch t := t.Underlying().(type) {
	case *types.Union:
		var terms []types.Type
		for term := range t.Terms() {
			inner := Terms(term.Type())
			if inner == nil {
				return nil
			}
			terms = append(terms, inner...)
		}
		return terms
	case *types.Interface:
		var terms []types.Type
		for embedded := range t.EmbeddedTypes() {
			inner := Terms(embedded)
			if terms == nil {
				terms = inner
			} else if inner != nil {
				terms = slices.DeleteFunc(terms, func(a types.Type) bool {
					return !slices.ContainsFunc(inner, func(b types.Type) bool { return types.Identical(a.Underlying(), b.Underlying()) })
				})
			}
		}
		return terms
	}
	return []types.Type{t}
}
