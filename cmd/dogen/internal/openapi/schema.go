package openapi

import "github.com/dogen/dogen/internal/gen/shape"

// The directions, as a server sees them. A struct has a schema for each:
// encoding/json writes every field, and needs none when it reads.
const (
	request = shape.Decoded
	reply   = shape.Encoded
)

// schemaOf returns a new schema for a type.
func (w *writer) schemaOf(t *shape.Type, dir shape.Direction) *schema {
	t = t.As(dir)
	if t.Nilable() {
		return orNull(w.notNil(t, dir))
	}
	return w.notNil(t, dir)
}

// notNil returns a new schema for the values of a type other than nil.
func (w *writer) notNil(t *shape.Type, dir shape.Direction) *schema {
	switch t.Kind {
	case shape.Named:
		return w.reference(w.api.Types[t.ID], dir)
	case shape.Struct:
		s := &schema{Type: objectKind}
		for _, f := range t.Fields {
			omits := f.OmitZero || f.OmitEmpty
			s.add(f.Name, dir == reply && !omits && !f.ViaPointer, w.field(f, dir, omits).vouchedIf(f.Vouched).withDoc(f.Source.Doc))
		}
		if t.Rest != nil {
			s.Others = w.schemaOf(t.Rest, dir)
		}
		return s
	case shape.Pointer:
		return w.schemaOf(t.Elem, dir)
	case shape.Slice:
		return &schema{Type: arrayKind, Items: w.schemaOf(t.Elem, dir)}
	case shape.Array:
		return &schema{Type: arrayKind, Items: w.schemaOf(t.Elem, dir), MinItems: new(t.Len), MaxItems: new(t.Len)}
	case shape.Map:
		s := &schema{Type: objectKind, Others: w.schemaOf(t.Elem, dir)}
		if t.Key.Kind == shape.Int || t.Key.Kind == shape.Uint {
			s.Names = quoted(t.Key)
		}
		return s
	}
	return leaf(t)
}

// reference returns a schema that refers to a named type's component.
func (w *writer) reference(def *shape.Definition, dir shape.Direction) *schema {
	suffix := ""
	if dir == request && !sameBothWays(def.Type) {
		suffix = "-Input"
	}
	var names []string
	for _, name := range def.Names {
		names = append(names, name+suffix)
	}
	return &schema{Ref: w.schemas.get(func() *schema { return w.schemaOf(def.Type, dir).vouchedIf(def.Vouched).withDoc(def.Source.Doc) }, names...)}
}

// vouchedIf adds a note to the schema of what //do:vouch names, and returns s.
func (s *schema) vouchedIf(vouched bool) *schema {
	if vouched {
		s.Description = paragraphs(s.Description, "The service's author vouches for its JSON, which dogen has not checked.")
	}
	return s
}

func sameBothWays(t *shape.Type) bool {
	enc, dec := t.Marshaler, t.Unmarshaler
	if enc == nil && dec == nil {
		return t.Kind == shape.Bool || t.Kind == shape.Int || t.Kind == shape.Uint || t.Kind == shape.Float || t.Kind == shape.String
	}
	return enc != nil && dec != nil && enc.Kind == dec.Kind && enc.ID == dec.ID
}

func (w *writer) field(f shape.Field, dir shape.Direction, omits bool) *schema {
	value := f.Type
	if value.Kind == shape.Pointer {
		value = value.Elem
	}
	var s *schema
	if value = w.api.Resolve(value); f.Quoted && value.As(dir) == value {
		s = quoted(value)
	} else {
		s = w.notNil(f.Type.As(dir), dir)
	}
	// A reply leaves such a nil out, where a request may still spell it.
	if f.Type.Nilable() && (!omits || dir == request) {
		return orNull(s)
	}
	return s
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

// leaf returns the schema of a type that has no parts.
func leaf(t *shape.Type) *schema {
	switch t.Kind {
	case shape.Bool:
		return &schema{Type: booleanKind}
	case shape.Int, shape.Uint:
		return integer(t)
	case shape.Float:
		if t.Bits == 32 {
			return &schema{Type: numberKind, Format: "float"}
		}
		return &schema{Type: numberKind, Format: "double"}
	case shape.String, shape.Text:
		return &schema{Type: stringKind}
	case shape.Bytes:
		return &schema{Type: stringKind, Encoding: "base64"}
	case shape.Time:
		return &schema{Type: stringKind, Format: "date-time"}
	case shape.Duration:
		return &schema{Type: integerKind, Format: "int64", Description: "In nanoseconds."}
	case shape.BigInt:
		return &schema{Type: integerKind, Description: "Of any size."}
	case shape.Number:
		return &schema{Type: numberKind}
	case shape.Cause:
		return &schema{Type: nullKind}
	case shape.Unsendable:
		return &schema{Type: nullKind, Description: "JSON cannot carry its Go type, so leave it out."}
	case shape.Custom:
		return &schema{Description: "Its JSON is up to its own methods."}
	}
	return &schema{}
}

// integer picks the narrowest format that holds t, and adds the bounds that the
// format does not imply.
func integer(t *shape.Type) *schema {
	s := &schema{Type: integerKind, Format: "int32"}
	switch signed := t.Kind == shape.Int; {
	case signed && t.Bits == 64:
		s.Format = "int64"
	case signed && t.Bits < 32:
		s.Minimum, s.Maximum = new(int64(-1)<<(t.Bits-1)), new(int64(1)<<(t.Bits-1)-1)
	case !signed && t.Bits == 64:
		s.Format, s.Minimum = "uint64", new(int64(0))
	case !signed:
		s.Minimum, s.Maximum = new(int64(0)), new(int64(1)<<t.Bits-1)
		if t.Bits == 32 {
			s.Format = "int64"
		}
	}
	return s
}

// quoted returns the schema of a string that holds the JSON of a scalar.
func quoted(t *shape.Type) *schema {
	s := &schema{Type: stringKind}
	switch t.Kind {
	case shape.Bool:
		s.Enum = []string{"true", "false"}
	case shape.Uint:
		s.Pattern = `^[0-9]+$`
	case shape.Int, shape.Duration:
		s.Pattern = `^-?[0-9]+$`
	case shape.Float, shape.Number:
		s.Pattern = `^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$`
	default:
		s.Pattern = `^"[\s\S]*"$`
	}
	return s
}
