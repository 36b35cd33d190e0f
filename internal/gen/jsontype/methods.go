package jsontype

import (
	"go/types"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/shared/jsonrule"
)

var errorType = types.Universe.Lookup("error").Type()

// signatures holds the parameters and results of the methods that matter here.
var signatures = map[string]string{
	jsonrule.MarshalJSONTo:     "*encoding/json/jsontext.Encoder; error",
	jsonrule.MarshalJSON:       "; []uint8, error",
	jsonrule.AppendText:        "[]uint8; []uint8, error",
	jsonrule.MarshalText:       "; []uint8, error",
	jsonrule.UnmarshalJSONFrom: "*encoding/json/jsontext.Decoder; error",
	jsonrule.UnmarshalJSON:     "[]uint8; error",
	jsonrule.UnmarshalText:     "[]uint8; error",
	"Read":                     "[]uint8; int, error",
	"Write":                    "[]uint8; int, error",
}

// spell writes the types of a tuple as [signatures] has them, without aliases.
func spell(tuple *types.Tuple) string {
	var names []string
	for v := range tuple.Variables() {
		t := types.Unalias(v.Type())
		if p, ok := t.(*types.Pointer); ok {
			t = types.NewPointer(types.Unalias(p.Elem()))
		} else if bytes := types.NewSlice(types.Typ[types.Uint8]); types.Identical(t, bytes) {
			t = bytes
		}
		names = append(names, t.String())
	}
	return strings.Join(names, ", ")
}

// method is a method that was found, or the zero value.
type method struct {
	name  string
	index []int // of the embedded fields that promote it
}

// find returns the first of the named methods that a value of type t has with
// the right signature. An addressable value also has its pointer's methods.
func find(t types.Type, addressable bool, names ...string) method {
	for _, name := range names {
		obj, index, _ := types.LookupFieldOrMethod(t, addressable, nil, name)
		if fn, ok := obj.(*types.Func); ok && !fn.Signature().Variadic() &&
			spell(fn.Signature().Params())+"; "+spell(fn.Signature().Results()) == signatures[name] {
			return method{name, index[:len(index)-1]}
		}
	}
	return method{}
}

func encoder(t types.Type, addressable bool) method {
	return find(t, addressable, jsonrule.Marshalers()...)
}

func decoder(t types.Type) method {
	return find(t, true, jsonrule.Unmarshalers()...)
}

// Marshals reports whether t encodes itself, so that its fields say nothing
// about its JSON.
func Marshals(t types.Type) bool { return encoder(t, true).name != "" }

// MarshalsText reports whether t or its pointer is an encoding.TextMarshaler.
func MarshalsText(t types.Type) bool { return find(t, true, jsonrule.MarshalText).name != "" }

func isStream(t types.Type) bool { return find(t, true, "Read", "Write").name != "" }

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
