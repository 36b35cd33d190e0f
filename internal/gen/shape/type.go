package shape

// Kind says what JSON a type has.
type Kind string

// The kinds. The comments name the fields of [Type] that each uses.
const (
	Bool   Kind = "bool"
	Int    Kind = "int"   // Bits
	Uint   Kind = "uint"  // Bits
	Float  Kind = "float" // Bits
	String Kind = "string"

	Bytes   Kind = "bytes"   // a string in base64, or null
	Slice   Kind = "slice"   // an array of Elem, or null
	Array   Kind = "array"   // an array of exactly Len of Elem
	Map     Kind = "map"     // an object from Key to Elem, or null
	Pointer Kind = "pointer" // Elem, or null
	Struct  Kind = "struct"  // an object with Fields, and perhaps Rest
	Named   Kind = "named"   // what ID is defined as

	Time     Kind = "time"     // a time.Time: a string as in RFC 3339
	Duration Kind = "duration" // a time.Duration: nanoseconds, as an integer of 64 bits
	BigInt   Kind = "bigint"   // a big.Int: an integer of any size
	Number   Kind = "number"   // a json.Number: a number of any size and precision
	Raw      Kind = "raw"      // a json.RawMessage: any JSON, kept as it is

	Any       Kind = "any"       // an empty interface: any JSON
	TypeParam Kind = "typeparam" // a type parameter of the service, which ID names
	Cause     Kind = "cause"     // a declared error's field of type error: null, with its text sent apart

	// Unsendable is a type that JSON cannot carry, such as a function, in something that
	// //do:vouch names. It is null, or the call fails.
	Unsendable Kind = "unsendable"

	Text   Kind = "text"   // a string, by the text methods of the type that ID names
	Custom Kind = "custom" // any JSON, by the JSON methods of the type that ID names
)

// TypeID is a Go type's name with full import paths, such as
// "example.com/shop.Page[example.com/shop.Item]".
type TypeID string

// Type describes the JSON of a Go type.
type Type struct {
	Kind   Kind
	Bits   int     `json:",omitzero"` // int, uint and uintptr count as 64
	Len    int64   `json:",omitzero"`
	Key    *Type   `json:",omitzero"` // a String, a Text, a TypeParam, or an Int or Uint in quotes
	Elem   *Type   `json:",omitzero"`
	Fields []Field `json:",omitzero"` // in the order in which they are written
	Rest   *Type   `json:",omitzero"` // of any other member, if a field with the option embed takes those
	ID     TypeID  `json:",omitzero"`

	// Marshaler is set if the type has a method that encodes it, and Unmarshaler
	// if it has one that decodes it. Each replaces the rest of the description in
	// its direction; see [Type.As]. If it has both, Kind is that of Marshaler.
	Marshaler   *Type `json:",omitzero"`
	Unmarshaler *Type `json:",omitzero"`
}

// Direction says whether Go encodes a value or decodes it. A server decodes
// parameters and encodes results, and a stub does the reverse.
type Direction bool

// The directions.
const (
	Encoded Direction = false
	Decoded Direction = true
)

// As returns the description that holds in one direction.
func (t *Type) As(dir Direction) *Type {
	switch {
	case dir == Encoded && t.Marshaler != nil:
		return t.Marshaler
	case dir == Decoded && t.Unmarshaler != nil:
		return t.Unmarshaler
	}
	return t
}

// Nilable reports whether t is a pointer, a slice or a map, whose nil is null.
// It does not look through a name; see [API.Resolve].
func (t *Type) Nilable() bool {
	return t.Kind == Pointer || t.Kind == Slice || t.Kind == Bytes || t.Kind == Map
}

// Field is a member of a struct's object. The fields of embedded structs are
// laid out in place, and those that encoding/json leaves out are absent.
type Field struct {
	Name string
	Type *Type

	OmitZero  bool `json:",omitzero"`
	OmitEmpty bool `json:",omitzero"` // not set where the option does nothing, as on a struct

	// ZeroByMethod is set if the type's own IsZero says when OmitZero leaves the field out.
	ZeroByMethod bool `json:",omitzero"`

	// Quoted is set if the option string applies: the JSON of the scalar, or of the
	// one that Type points to, is put inside a string. A marshaler overrides it.
	Quoted bool `json:",omitzero"`

	// ViaPointer is set if the field comes from an embedded pointer, and so is left
	// out when that is nil.
	ViaPointer bool `json:",omitzero"`

	// Behind holds the Go names of the embedded fields that lead to the last such pointer.
	Behind []string `json:"-"`

	Vouched bool   `json:"-"` // //do:vouch names it, so its type is unchecked
	Source  Source `json:"-"`
}

// Definition is a named type. Each instance of a generic type has its own.
type Definition struct {
	Type *Type // never of the kind Named

	// Names holds ever longer names, for an output that needs distinct ones:
	// models.User, shop/models.User, and last the ID.
	Names   []string `json:"-"`
	Vouched bool     `json:"-"` // //do:vouch names it, so it is unchecked
	Source  Source   `json:"-"`
}

// Resolve returns what t is defined as if it is Named, and otherwise t.
func (a *API) Resolve(t *Type) *Type {
	if t.Kind == Named {
		return a.Types[t.ID].Type
	}
	return t
}
