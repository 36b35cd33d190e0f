package openapi

import (
	"go/types"
	"path"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/jsontype"
)

// direction says which way a value travels. A struct has a schema for each:
// encoding/json writes every field, and needs none when it reads.
type direction bool

const (
	request direction = true
	reply   direction = false
)

// schemaOf returns a new schema for a type that the parser has let through.
func (w *writer) schemaOf(t types.Type, dir direction) *schema {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || types.IsInterface(t) {
		return w.encoding(t, dir)
	}
	if s := standard(named); s != nil {
		return s
	}
	suffix := ""
	if dir == request && !sameBothWays(named) {
		suffix = "-Input"
	}
	var names []string
	for _, qualifier := range []types.Qualifier{(*types.Package).Name, lastTwo, (*types.Package).Path} {
		names = append(names, types.TypeString(named, qualifier)+suffix)
	}
	return &schema{Ref: w.schemas.get(func() *schema {
		s := w.encoding(named, dir)
		w.comments.want(named.Obj(), s)
		return s
	}, names...)}
}

// lastTwo returns the last two elements of a package's path.
func lastTwo(p *types.Package) string {
	return path.Join(path.Base(path.Dir(p.Path())), path.Base(p.Path()))
}

func sameBothWays(t types.Type) bool {
	writes, writesText := marshaler(t, reply)
	reads, readsText := marshaler(t, request)
	if writes == nil && reads == nil {
		_, basic := t.Underlying().(*types.Basic)
		return basic
	}
	return writes != nil && reads != nil && types.Identical(writes, reads) && writesText == readsText
}

// marshaler returns the type whose method encodes or decodes t, which is t or a
// field that it embeds, and whether that method is the one for text.
func marshaler(t types.Type, dir direction) (owner types.Type, text bool) {
	if _, pointer := t.Underlying().(*types.Pointer); pointer || types.IsInterface(t) {
		return nil, false
	}
	fn := jsontype.Encoder(t)
	if dir == request {
		fn = jsontype.Decoder(t)
	}
	if fn == nil {
		return nil, false
	}
	return jsontype.Deref(fn.Signature().Recv().Type()), strings.HasSuffix(fn.Name(), "Text")
}

// standard returns the schema of a type of the standard library whose JSON does
// not follow from its declaration, and nil for other types.
func standard(t types.Type) *schema {
	switch types.TypeString(types.Unalias(t), nil) {
	case "time.Time":
		return &schema{Type: stringKind, Format: "date-time"}
	case "time.Duration":
		return &schema{Type: integerKind, Format: "int64", Description: "In nanoseconds."}
	case "math/big.Int":
		return &schema{Type: integerKind, Description: "Of any size."}
	case "encoding/json.Number":
		return &schema{Type: numberKind}
	case "encoding/json.RawMessage", "encoding/json/jsontext.Value":
		return &schema{}
	}
	return nil
}

// encoding returns the schema of t itself, and never a reference to it.
func (w *writer) encoding(t types.Type, dir direction) *schema {
	switch owner, text := marshaler(t, dir); {
	case owner == nil:
		return w.structure(t, dir)
	case standard(owner) != nil:
		return standard(owner)
	case text:
		return &schema{Type: stringKind}
	}
	return &schema{Description: "Its JSON is up to its own methods."}
}

func (w *writer) structure(t types.Type, dir direction) *schema {
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return basic(u)
	case *types.Struct:
		return w.object(u, dir)
	case *types.Array:
		return &schema{Type: arrayKind, Items: w.schemaOf(u.Elem(), dir), MinItems: new(u.Len()), MaxItems: new(u.Len())}
	case *types.Interface:
		if types.Identical(t, errorType) { // a declared error's field, whose text is among the causes
			return &schema{Type: nullKind}
		}
		return &schema{}
	}
	return orNull(w.notNil(t, dir))
}

var errorType = types.Universe.Lookup("error").Type()

// notNil returns the schema of a pointer, slice or map that is not nil.
func (w *writer) notNil(t types.Type, dir direction) *schema {
	switch u := t.Underlying().(type) {
	case *types.Slice:
		if types.Identical(u.Elem().Underlying(), types.Typ[types.Byte]) && !jsontype.Marshals(u.Elem()) {
			return &schema{Type: stringKind, Encoding: "base64"}
		}
		return &schema{Type: arrayKind, Items: w.schemaOf(u.Elem(), dir)}
	case *types.Map:
		s := &schema{Type: objectKind, Others: w.schemaOf(u.Elem(), dir)}
		if jsontype.Is(u.Key(), types.IsInteger) && !jsontype.MarshalsText(u.Key()) {
			s.Names = quoted(u.Key())
		}
		return s
	}
	return w.schemaOf(jsontype.Deref(t), dir)
}

func orNull(s *schema) *schema {
	switch {
	case s.Ref != nil || s.Enum != nil:
		return &schema{AnyOf: []*schema{s, {Type: nullKind}}}
	case s.Type != kind{}:
		s.Type.orNull = true
	}
	return s
}

func basic(t *types.Basic) *schema {
	between := func(format string, least, most int64) *schema {
		return &schema{Type: integerKind, Format: format, Minimum: &least, Maximum: &most}
	}
	switch t.Kind() {
	case types.Bool:
		return &schema{Type: booleanKind}
	case types.Int8:
		return between("int32", -1<<7, 1<<7-1)
	case types.Int16:
		return between("int32", -1<<15, 1<<15-1)
	case types.Int32:
		return &schema{Type: integerKind, Format: "int32"}
	case types.Int, types.Int64:
		return &schema{Type: integerKind, Format: "int64"}
	case types.Uint8:
		return between("int32", 0, 1<<8-1)
	case types.Uint16:
		return between("int32", 0, 1<<16-1)
	case types.Uint32:
		return between("int64", 0, 1<<32-1)
	case types.Uint, types.Uint64, types.Uintptr:
		return &schema{Type: integerKind, Format: "uint64", Minimum: new(int64(0))}
	case types.Float32:
		return &schema{Type: numberKind, Format: "float"}
	case types.Float64:
		return &schema{Type: numberKind, Format: "double"}
	}
	return &schema{Type: stringKind}
}

func (w *writer) object(t *types.Struct, dir direction) *schema {
	s := &schema{Type: objectKind}
	for _, f := range jsontype.Fields(t) {
		if f.Dropped != "" {
			continue
		}
		omits := slices.Contains(f.Options, "omitzero") || slices.Contains(f.Options, "omitempty") && canBeEmpty(f.Var.Type())
		behindPointer := slices.ContainsFunc(f.Path, func(v *types.Var) bool { return jsontype.Deref(v.Type()) != v.Type() })
		member := w.field(f, dir, omits)
		w.comments.want(f.Var.Origin(), member)
		s.add(f.Name, dir == reply && !omits && !behindPointer, member)
	}
	return s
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

func (w *writer) field(f jsontype.Field, dir direction, omits bool) *schema {
	t := types.Unalias(f.Var.Type())
	value, nilable := t, false
	switch u := t.(type) {
	case *types.Pointer:
		value, nilable = u.Elem(), true
	case *types.Slice, *types.Map:
		nilable = true
	}
	_, scalar := value.Underlying().(*types.Basic)
	owner, _ := marshaler(value, dir)
	var s *schema
	switch {
	case slices.Contains(f.Options, "string") && scalar && owner == nil:
		s = quoted(value)
	case nilable:
		s = w.notNil(t, dir)
	default:
		s = w.schemaOf(t, dir)
	}
	// A reply leaves such a nil out, where a request may still spell it.
	if nilable && (!omits || dir == request) {
		return orNull(s)
	}
	return s
}

// quoted returns the schema of a string that holds the JSON of a scalar.
func quoted(t types.Type) *schema {
	s := &schema{Type: stringKind}
	switch {
	case jsontype.Is(t, types.IsBoolean):
		s.Enum = []string{"true", "false"}
	case jsontype.Is(t, types.IsUnsigned):
		s.Pattern = `^[0-9]+$`
	case jsontype.Is(t, types.IsInteger):
		s.Pattern = `^-?[0-9]+$`
	case jsontype.Is(t, types.IsFloat), standard(t) != nil: // a json.Number
		s.Pattern = `^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$`
	default:
		s.Pattern = `^"[\s\S]*"$`
	}
	return s
}
