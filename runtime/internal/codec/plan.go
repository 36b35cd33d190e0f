package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/dogen/dogen/internal/shared/jsonrule"
)

// A form is the way in which a type is encoded, or decoded.
type form uint8

const (
	unsendable form = iota // a channel, say; only its nil crosses
	asBool
	asInt
	asUint
	asFloat
	asString
	asBytes
	asSlice
	asArray
	asMap
	asPointer
	asInterface
	asStruct
	asUnusualStruct // its fields are checked, and then encoding/json does the work
	asTime
	byMethod
)

// A plan is what the codec knows of a type. It never changes once it is made.
type plan struct {
	typ            reflect.Type
	size           int
	encode, decode form

	// The type's own methods, or "". A value without an address has fewer.
	marshaler, valueMarshaler, unmarshaler string
	// oneWay is set if the type lacks a method that it needs to arrive as it was
	// sent, so that each value must be tried.
	oneWay bool
	// decodesIntoNil is set if the unmarshaler may be that of an embedded pointer,
	// which is nil when it is called.
	decodesIntoNil bool

	elem   *plan         // of a pointer, a slice, an array or a map
	key    *plan         // of a map
	values reflect.Type  // of a map: a slice of its values
	empty  reflect.Value // of a slice
	structPlan
}

var (
	plans    sync.Map // reflect.Type to *plan
	planning sync.Mutex
)

func planOf(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	planning.Lock()
	defer planning.Unlock()
	made := planner{}
	p := made.planOf(t)
	for t, p := range made {
		plans.Store(t, p)
	}
	return p
}

// A planner holds plans until all that they refer to are complete.
type planner map[reflect.Type]*plan

func (made planner) planOf(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	if p := made[t]; p != nil {
		return p
	}
	p := &plan{typ: t, size: int(t.Size())}
	made[t] = p
	p.findMethods() // first, since a part may be of the same type
	if t == reflect.TypeFor[time.Time]() {
		p.encode, p.decode = asTime, asTime
		return p
	}
	if p.marshaler == "" || p.unmarshaler == "" {
		p.encode = made.planParts(p)
		p.decode = p.encode
	}
	number := t == reflect.TypeFor[json.Number]() // has no methods before Go 1.27, and acts as if it had
	if p.marshaler != "" || number {
		p.encode = byMethod
	}
	if p.unmarshaler != "" || number {
		p.decode = byMethod
	}
	return p
}

// planParts plans the types that p's is made of, and returns its form.
func (made planner) planParts(p *plan) form {
	switch t, k := p.typ, p.typ.Kind(); {
	case k == reflect.Bool:
		return asBool
	case reflect.Int <= k && k <= reflect.Int64:
		return asInt
	case reflect.Uint <= k && k <= reflect.Uintptr:
		return asUint
	case k == reflect.Float32 || k == reflect.Float64:
		return asFloat
	case k == reflect.String:
		return asString
	case k == reflect.Interface:
		return asInterface
	case k == reflect.Struct:
		return made.planStruct(p)
	case k == reflect.Array:
		p.elem = made.planOf(t.Elem())
		return asArray
	case k == reflect.Map:
		p.key, p.elem = made.planOf(t.Key()), made.planOf(t.Elem())
		p.values = reflect.SliceOf(t.Elem())
		return asMap
	case k == reflect.Pointer && !pointsToItself(t):
		p.elem = made.planOf(t.Elem())
		return asPointer
	case k == reflect.Slice:
		p.elem, p.empty = made.planOf(t.Elem()), reflect.MakeSlice(t, 0, 0)
		if t.Elem().Kind() == reflect.Uint8 && p.elem.marshaler == "" {
			return asBytes
		}
		return asSlice
	}
	return unsendable
}

// pointsToItself reports whether t leads only to pointers, as in type P *P.
func pointsToItself(t reflect.Type) bool {
	var seen []reflect.Type
	for ; t.Kind() == reflect.Pointer; t = t.Elem() {
		if slices.Contains(seen, t) {
			return true
		}
		seen = append(seen, t)
	}
	return false
}

func (p *plan) findMethods() {
	k := p.typ.Kind()
	if k == reflect.Pointer || k == reflect.Interface {
		return
	}
	p.marshaler = firstMethod(reflect.PointerTo(p.typ), jsonrule.Marshalers())
	p.valueMarshaler = firstMethod(p.typ, jsonrule.Marshalers())
	p.unmarshaler = firstMethod(reflect.PointerTo(p.typ), jsonrule.Unmarshalers())
	if (p.marshaler == "") != (p.unmarshaler == "") {
		p.oneWay = jsonrule.NeedsInverse(p.marshaler+p.unmarshaler, isScalar(k), k == reflect.String)
	}
	p.decodesIntoNil = p.unmarshaler != "" && embedsPointerWith(p.typ, p.unmarshaler)
}

func embedsPointerWith(t reflect.Type, method string) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
		return f.Anonymous && (f.Type.Kind() == reflect.Pointer || f.Type.Kind() == reflect.Interface) && hasMethod(f.Type, method)
	})
}

func isScalar(k reflect.Kind) bool { return k <= reflect.Float64 || k == reflect.String }

func firstMethod(t reflect.Type, names []string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return hasMethod(t, name) }); i >= 0 {
		return names[i]
	}
	return ""
}

// hasMethod gives MethodByName only constants, or the linker would keep every
// method in the program. Go 1.26 has no interfaces for those two methods.
func hasMethod(t reflect.Type, name string) (ok bool) {
	switch name {
	case jsonrule.MarshalJSONTo:
		_, ok = t.MethodByName(jsonrule.MarshalJSONTo)
	case jsonrule.UnmarshalJSONFrom:
		_, ok = t.MethodByName(jsonrule.UnmarshalJSONFrom)
	case jsonrule.MarshalJSON:
		ok = t.Implements(reflect.TypeFor[json.Marshaler]())
	case jsonrule.UnmarshalJSON:
		ok = t.Implements(reflect.TypeFor[json.Unmarshaler]())
	case jsonrule.AppendText:
		ok = t.Implements(reflect.TypeFor[encoding.TextAppender]())
	case jsonrule.MarshalText:
		ok = t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
	case jsonrule.UnmarshalText:
		ok = t.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	}
	return ok
}

func (p *plan) hasMethods() bool { return p.marshaler != "" || p.unmarshaler != "" }

// HasOwnEncoding reports whether a type has JSON or text methods of its own.
func HasOwnEncoding(t reflect.Type) bool { return planOf(t).hasMethods() }
