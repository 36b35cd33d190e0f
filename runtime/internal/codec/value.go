package codec

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/dogen/dogen/internal/shared/jsonrule"
)

// A typeInfo is what the codec needs to know of a type.
type typeInfo struct {
	bare     bool // it has no marshaling methods
	holdsAny bool // decoding may put a number into an interface
	fields   []int
}

var typeInfos sync.Map // reflect.Type to *typeInfo

var (
	jsonMarshaler   = reflect.TypeFor[json.Marshaler]()
	jsonUnmarshaler = reflect.TypeFor[json.Unmarshaler]()
	textMarshaler   = reflect.TypeFor[encoding.TextMarshaler]()
	textUnmarshaler = reflect.TypeFor[encoding.TextUnmarshaler]()
)

func typeInfoOf(t reflect.Type) *typeInfo {
	if s, ok := typeInfos.Load(t); ok {
		return s.(*typeInfo)
	}
	s := &typeInfo{
		bare:     !marshalsItself(reflect.PointerTo(t)) && !unmarshalsItself(t) && t != reflect.TypeFor[json.Number](),
		holdsAny: holdsAny(t, map[reflect.Type]bool{}),
		fields:   encodedFields(t),
	}
	typeInfos.Store(t, s)
	return s
}

func marshalsItself(t reflect.Type) bool {
	return t.Implements(jsonMarshaler) || t.Implements(textMarshaler)
}

func unmarshalsItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(jsonUnmarshaler) || p.Implements(textUnmarshaler)
}

// encodedFields returns the fields of a struct that encoding/json looks at.
func encodedFields(t reflect.Type) (indexes []int) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for f := range t.Fields() {
		embedsStruct := f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer && f.Type.Elem().Kind() == reflect.Struct)
		m := jsonrule.MemberOf(jsonrule.Field{Name: f.Name, Tag: f.Tag, Exported: f.IsExported(), EmbedsStruct: embedsStruct}, 0)
		if m.Treatment == jsonrule.Sent || m.Treatment == jsonrule.Inlined {
			indexes = append(indexes, f.Index[0])
		}
	}
	return indexes
}

// HasOwnEncoding reports whether a type has JSON or text methods of its own.
func HasOwnEncoding(t reflect.Type) bool { return !typeInfoOf(t).bare }

// Encode returns the JSON of v, which is addressable. It fails if the value would
// not arrive as it is.
func Encode(v reflect.Value) ([]byte, error) { return appendValue(nil, v, typeInfoOf(v.Type())) }

// Decode sets v, which is addressable, to the value of a JSON text.
func Decode(text []byte, v reflect.Value) error {
	return decodeValue(text, v, typeInfoOf(v.Type()), false)
}

// appendValue appends the JSON of v, which is addressable. It fails if the value
// would not arrive as it is.
func appendValue(out []byte, v reflect.Value, s *typeInfo) ([]byte, error) {
	if s.bare {
		switch {
		case v.Kind() == reflect.String:
			if text := v.String(); plainPrefix(text) == len(text) && utf8.ValidString(text) {
				return append(append(append(out, '"'), text...), '"'), nil
			}
		case v.CanInt():
			return strconv.AppendInt(out, v.Int(), 10), nil
		}
	}
	text, err := json.Marshal(v.Addr().Interface())
	if err != nil {
		return nil, err
	}
	if err := checkExact(v, 0); err != nil {
		return nil, err
	}
	return append(out, text...), nil
}

// decodeMember sets v, which is addressable, to a member's value.
func (sc *scanner) decodeMember(m member, v reflect.Value, s *typeInfo, rejectUnknown bool) error {
	if s.bare {
		switch {
		case v.Kind() == reflect.String:
			if text, ok := sc.text(m); ok {
				v.SetString(string(text))
				return nil
			}
		case v.CanInt():
			if n, err := strconv.ParseInt(string(m.raw), 10, v.Type().Bits()); err == nil {
				v.SetInt(n)
				return nil
			}
		}
	}
	return decodeValue(m.raw, v, s, rejectUnknown)
}

func decodeValue(text []byte, v reflect.Value, s *typeInfo, rejectUnknown bool) error {
	if !s.holdsAny && !rejectUnknown {
		return json.Unmarshal(text, v.Addr().Interface())
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if rejectUnknown {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(v.Addr().Interface()); err != nil {
		return err
	}
	narrowNumbers(v)
	return nil
}
