package describe

import (
	"go/types"
	"path"
	"slices"

	"github.com/dogen/dogen/internal/gen/jsontype"
	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/internal/shared/jsonrule"
)

// standard holds the types of the standard library whose JSON does not follow
// from their declarations.
var standard = map[shape.TypeID]shape.Kind{
	"time.Time":                    shape.Time,
	"time.Duration":                shape.Duration,
	"math/big.Int":                 shape.BigInt,
	"encoding/json.Number":         shape.Number,
	"encoding/json.RawMessage":     shape.Raw,
	"encoding/json/jsontext.Value": shape.Raw,
}

var basics = map[types.BasicKind]shape.Type{
	types.Bool:    {Kind: shape.Bool},
	types.String:  {Kind: shape.String},
	types.Int:     {Kind: shape.Int, Bits: 64},
	types.Int8:    {Kind: shape.Int, Bits: 8},
	types.Int16:   {Kind: shape.Int, Bits: 16},
	types.Int32:   {Kind: shape.Int, Bits: 32},
	types.Int64:   {Kind: shape.Int, Bits: 64},
	types.Uint:    {Kind: shape.Uint, Bits: 64},
	types.Uint8:   {Kind: shape.Uint, Bits: 8},
	types.Uint16:  {Kind: shape.Uint, Bits: 16},
	types.Uint32:  {Kind: shape.Uint, Bits: 32},
	types.Uint64:  {Kind: shape.Uint, Bits: 64},
	types.Uintptr: {Kind: shape.Uint, Bits: 64},
	types.Float32: {Kind: shape.Float, Bits: 32},
	types.Float64: {Kind: shape.Float, Bits: 64},
}

var errorType = types.Universe.Lookup("error").Type()

func idOf(t types.Type) shape.TypeID { return shape.TypeID(types.TypeString(types.Unalias(t), nil)) }

// typeOf describes a type that the parser has let through, and defines the named
// types that it reaches.
func (b *builder) typeOf(t types.Type) *shape.Type {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || types.IsInterface(t) {
		return b.encoding(t)
	}
	id := idOf(named)
	if kind, ok := standard[id]; ok {
		return &shape.Type{Kind: kind}
	}
	if b.api.Types[id] == nil {
		def := &shape.Definition{
			Names:   []string{types.TypeString(named, (*types.Package).Name), types.TypeString(named, lastTwo), string(id)},
			Vouched: b.vouched[named.Obj()],
			Source:  b.sources.of(named.Obj()),
		}
		b.api.Types[id] = def // first, since the type may reach itself
		def.Type = b.encoding(named)
	}
	return &shape.Type{Kind: shape.Named, ID: id}
}

// lastTwo returns the last two elements of a package's path.
func lastTwo(p *types.Package) string {
	return path.Join(path.Base(path.Dir(p.Path())), path.Base(p.Path()))
}

// encoding describes t itself, and never refers to it by name.
func (b *builder) encoding(t types.Type) *shape.Type {
	if _, pointer := t.Underlying().(*types.Pointer); pointer || types.IsInterface(t) {
		return b.structure(t)
	}
	enc, dec := marshaler(jsontype.Encoder(t)), marshaler(jsontype.Decoder(t))
	if enc != nil && dec != nil {
		return &shape.Type{Kind: enc.Kind, ID: enc.ID, Marshaler: enc, Unmarshaler: dec}
	}
	described := b.structure(t)
	described.Marshaler, described.Unmarshaler = enc, dec
	return described
}

// marshaler describes the JSON that a method writes or reads. Its receiver is
// the type at hand, or one that this embeds.
func marshaler(method *types.Func) *shape.Type {
	if method == nil {
		return nil
	}
	id := idOf(jsontype.Deref(method.Signature().Recv().Type()))
	if kind, ok := standard[id]; ok {
		return &shape.Type{Kind: kind}
	}
	if jsonrule.IsText(method.Name()) {
		return &shape.Type{Kind: shape.Text, ID: id}
	}
	return &shape.Type{Kind: shape.Custom, ID: id}
}

// structure describes a type as encoding/json takes it apart by reflection.
func (b *builder) structure(t types.Type) *shape.Type {
	if jsontype.Unsendable(t) && !types.Identical(t, errorType) {
		return &shape.Type{Kind: shape.Unsendable}
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		return &shape.Type{Kind: shape.Pointer, Elem: b.typeOf(u.Elem())}
	case *types.Slice:
		if types.Identical(u.Elem().Underlying(), types.Typ[types.Byte]) && !jsontype.Marshals(u.Elem()) {
			return &shape.Type{Kind: shape.Bytes}
		}
		return &shape.Type{Kind: shape.Slice, Elem: b.typeOf(u.Elem())}
	case *types.Array:
		return &shape.Type{Kind: shape.Array, Len: u.Len(), Elem: b.typeOf(u.Elem())}
	case *types.Map:
		return &shape.Type{Kind: shape.Map, Key: mapKey(u.Key()), Elem: b.typeOf(u.Elem())}
	case *types.Struct:
		return &shape.Type{Kind: shape.Struct, Fields: b.fields(u), Rest: b.rest(u)}
	}
	return leaf(t)
}

// leaf describes a basic type, an interface or a type parameter.
func leaf(t types.Type) *shape.Type {
	if basic, ok := t.Underlying().(*types.Basic); ok {
		return new(basics[basic.Kind()])
	}
	if _, ok := types.Unalias(t).(*types.TypeParam); ok {
		return &shape.Type{Kind: shape.TypeParam, ID: idOf(t)}
	}
	if types.Identical(t, errorType) {
		return &shape.Type{Kind: shape.Cause}
	}
	return &shape.Type{Kind: shape.Any}
}

// mapKey describes a map's key. A string is written as it is, whatever its methods.
func mapKey(t types.Type) *shape.Type {
	if jsontype.Is(t, types.IsString) {
		return leaf(t)
	}
	return asText(t)
}

// asText describes a value that is written as text, by MarshalText if it has that.
func asText(t types.Type) *shape.Type {
	if jsontype.MarshalsText(t) {
		return &shape.Type{Kind: shape.Text, ID: idOf(t)}
	}
	return leaf(t)
}

func (b *builder) fields(s *types.Struct) []shape.Field {
	var fields []shape.Field
	for _, f := range jsontype.Fields(s) {
		if f.Dropped != "" || f.Treatment == jsonrule.Rest {
			continue
		}
		t := f.Var.Type()
		fields = append(fields, shape.Field{
			Name: f.Name, Type: b.typeOf(t),
			OmitZero: f.OmitZero, OmitEmpty: f.OmitEmpty && canBeEmpty(t), Quoted: f.Quoted && canBeQuoted(t),
			ZeroByMethod: f.OmitZero && hasIsZero(t),
			ViaPointer:   slices.ContainsFunc(f.Path, jsontype.IsPointer),
			Behind:       toLastPointer(f.Path),
			Vouched:      b.vouched[f.Var.Origin()],
			Source:       b.sources.of(f.Var.Origin()),
		})
	}
	return fields
}

// toLastPointer returns the names of the embedded fields, up to the last that is a pointer.
func toLastPointer(embedded []*types.Var) (names []string) {
	for i, v := range embedded {
		if slices.ContainsFunc(embedded[i:], jsontype.IsPointer) {
			names = append(names, v.Name())
		}
	}
	return names
}

// rest describes the members that a struct has besides its fields, or returns nil.
func (b *builder) rest(s *types.Struct) *shape.Type {
	for _, f := range jsontype.Fields(s) {
		if f.Dropped != "" || f.Treatment != jsonrule.Rest {
			continue
		}
		if m, ok := jsontype.Deref(f.Var.Type()).Underlying().(*types.Map); ok {
			return b.typeOf(m.Elem())
		}
		return &shape.Type{Kind: shape.Raw}
	}
	return nil
}

// canBeEmpty reports whether omitempty ever leaves a value of type t out.
func canBeEmpty(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Struct:
		return false
	case *types.Array:
		return u.Len() == 0
	}
	return true
}

// hasIsZero reports whether omitzero asks a field of type t whether it is zero.
func hasIsZero(t types.Type) bool {
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, "IsZero")
	method, ok := obj.(*types.Func)
	if !ok {
		return false
	}
	sig := method.Signature()
	return sig.Params().Len() == 0 && sig.Results().Len() == 1 && types.Identical(sig.Results().At(0).Type(), types.Typ[types.Bool])
}

// canBeQuoted reports whether the option string ever applies to a field of type t.
func canBeQuoted(t types.Type) bool {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	_, scalar := t.Underlying().(*types.Basic)
	return scalar && (jsontype.Encoder(t) == nil || jsontype.Decoder(t) == nil)
}
