package codec

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// An encoder writes values as JSON. It fails on one that would not arrive as it
// is. Its errors name fields but hold no values, since they get logged.
type encoder struct {
	out []byte
	// quotedHTML is set when a string with the option string has an escape for HTML.
	// Within a string within a string, that counts in the fingerprint.
	quotedHTML bool
}

// A site is where in the whole a value stands.
type site struct {
	depth int16 // of arrays and objects
	hops  int16 // through pointers and interfaces, since the last of those
	// copied is set within a map's value, where encoding/json has no address by
	// which to call a pointer's methods.
	copied bool
	// inAny is set within an interface. Such a value arrives in its JSON form, so
	// it does not matter whether its own type could read that.
	inAny bool
	// trial is set if the value is only checked, and encoding/json writes it later.
	trial bool
}

// maxPooled is the size of the largest buffer that is kept for the next message.
const maxPooled = 1 << 20

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func newEncoder() *encoder { return encoders.Get().(*encoder) }

func (e *encoder) release() {
	if cap(e.out) <= maxPooled {
		e.out = e.out[:0]
		encoders.Put(e)
	}
}

// Encode returns the JSON of v, which is addressable. It fails if the value would
// not arrive as it is.
func Encode(v reflect.Value) ([]byte, error) {
	e := newEncoder()
	defer e.release()
	if err := e.value(v, planOf(v.Type()), site{}); err != nil {
		return nil, err
	}
	return e.take(), nil
}

// take returns what has been written, in a buffer that the pool does not get.
func (e *encoder) take() []byte {
	if cap(e.out) > maxPooled {
		return e.out
	}
	return bytes.Clone(e.out)
}

func (e *encoder) value(v reflect.Value, p *plan, at site) error {
	if p.oneWay && !at.inAny {
		return e.oneWay(v, p, at)
	}
	return e.byForm(v, p, at)
}

func (e *encoder) byForm(v reflect.Value, p *plan, at site) (err error) {
	switch p.encode {
	case asBool:
		e.out = strconv.AppendBool(e.out, v.Bool())
	case asInt:
		e.out = strconv.AppendInt(e.out, v.Int(), 10)
	case asUint:
		e.out = strconv.AppendUint(e.out, v.Uint(), 10)
	case asFloat:
		return e.float(v.Float(), p.size*8)
	case asString:
		e.out, err = appendString(e.out, v.String())
	case asStruct:
		return e.structure(v, p, at)
	case asUnusualStruct:
		return e.unusualStruct(v, p, at)
	case asArray:
		return e.elements(v, p.elem, at)
	case asTime:
		return e.time(v)
	case byMethod:
		return e.byMethod(v, p, at)
	default:
		return e.nilable(v, p, at)
	}
	return err
}

func (e *encoder) nilable(v reflect.Value, p *plan, at site) error {
	if v.Kind() != reflect.Complex64 && v.Kind() != reflect.Complex128 && v.IsNil() {
		e.out = append(e.out, "null"...)
		return nil
	}
	switch p.encode {
	case asBytes:
		e.out = append(base64.StdEncoding.AppendEncode(append(e.out, '"'), v.Bytes()), '"')
		return nil
	case asSlice:
		at.copied = false
		return e.elements(v, p.elem, at)
	case asMap:
		return e.entries(v, p, at)
	case asPointer, asInterface:
		if at.hops++; at.hops > MaxDepth {
			return errCycle
		}
		if at.copied = false; p.encode == asPointer {
			return e.pointee(v.Elem(), p.elem, at)
		}
		inner := planOf(v.Elem().Type())
		if p.typ.NumMethod() > 0 || inner.showsNothing() {
			return fmt.Errorf("a %v inside a %v would not arrive", inner.typ, p.typ)
		}
		at.inAny = true
		return e.value(v.Elem(), inner, at)
	}
	return fmt.Errorf("JSON cannot hold a %v", p.typ)
}

// showsNothing reports whether the type is a struct whose fields JSON all drops, as
// most errors are, or a pointer to one.
func (p *plan) showsNothing() bool {
	if p.encode == asPointer {
		p = p.elem
	}
	return p.encode == asStruct && len(p.private) > 0
}

func (e *encoder) pointee(v reflect.Value, p *plan, at site) error {
	start := len(e.out)
	if err := e.value(v, p, at); err != nil {
		return err
	}
	switch {
	case string(e.out[start:]) != "null" || at.inAny:
		return nil
	case p.encode == byMethod:
		return fmt.Errorf("a pointer to a %v that marshals as null would arrive as a nil pointer; drop the pointer, and tag the field omitzero", p.typ)
	}
	return fmt.Errorf("a pointer to a nil %v would arrive as a nil pointer", p.typ)
}

// inside returns the site of the parts of an array or an object.
func (at site) inside() (site, error) {
	at.hops = 0
	if at.depth++; at.depth > MaxDepth {
		return at, errCycle
	}
	return at, nil
}

// enclose ends an array or an object that began at start. Each of its parts was
// written with a comma in front, and the first comma becomes the bracket.
func (e *encoder) enclose(start int, opening, closing byte) {
	if len(e.out) == start {
		e.out = append(e.out, opening)
	}
	e.out[start] = opening
	e.out = append(e.out, closing)
}

func (e *encoder) elements(v reflect.Value, elem *plan, at site) error {
	at, err := at.inside()
	start := len(e.out)
	for i, n := 0, v.Len(); i < n && err == nil; i++ {
		e.out = append(e.out, ',')
		err = e.value(v.Index(i), elem, at)
	}
	e.enclose(start, '[', ']')
	return err
}

func (e *encoder) structure(v reflect.Value, p *plan, at site) error {
	at, err := at.inside()
	if err != nil {
		return err
	}
	for _, i := range p.private {
		if !at.inAny && !v.Field(i).IsZero() {
			return fmt.Errorf("a %v has no field that JSON sends, so it would arrive empty", p.typ)
		}
	}
	start := len(e.out)
	for i := range p.fields {
		f := &p.fields[i]
		value, at := f.in(v), at
		if !value.IsValid() || f.OmitEmpty && isEmpty(value) || f.OmitZero && omitsAsZero(value) {
			continue
		}
		at.copied = at.copied && !f.viaPointer
		e.out = append(e.out, f.written...)
		if f.quoted != nil {
			err = e.quoted(value, f, at)
		} else {
			err = e.value(value, f.plan, at)
		}
		if err != nil {
			return inField(f.goName, err)
		}
	}
	e.enclose(start, '{', '}')
	return nil
}

// isEmpty is the test of the option omitempty.
func isEmpty(v reflect.Value) bool {
	switch k := v.Kind(); k {
	case reflect.Array, reflect.Map, reflect.Slice, reflect.String:
		return v.Len() == 0
	default:
		return (isScalar(k) || k == reflect.Pointer || k == reflect.Interface) && v.IsZero()
	}
}

// omitsAsZero is the test of the option omitzero, which asks a type's own IsZero.
func omitsAsZero(v reflect.Value) bool {
	type zeroer interface{ IsZero() bool }
	receiver := v
	switch k := v.Kind(); {
	case !v.CanInterface():
		return v.IsZero()
	case k == reflect.Pointer || k == reflect.Interface:
		if v.IsNil() || k == reflect.Interface && !v.Type().Implements(reflect.TypeFor[zeroer]()) {
			return v.IsNil()
		}
		if k == reflect.Interface && v.Elem().Kind() == reflect.Pointer && v.Elem().IsNil() {
			return true
		}
	default:
		receiver = addressable(v).Addr()
	}
	if z, ok := reflect.TypeAssert[zeroer](receiver); ok {
		return z.IsZero()
	}
	return v.IsZero()
}

// addressable returns v, or a copy of it that has an address.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	held := reflect.New(v.Type()).Elem()
	held.Set(v)
	return held
}

// entries writes a map, in the order of its names.
func (e *encoder) entries(v reflect.Value, p *plan, at site) error {
	type entry struct {
		name  string
		value int
	}
	at, err := at.inside()
	if err != nil {
		return err
	}
	at.copied = true
	n := v.Len()
	entries := slices.Grow(make([]entry, 0, 8), n)
	key, values := reflect.New(p.key.typ).Elem(), reflect.MakeSlice(p.values, n, n)
	for all := v.MapRange(); len(entries) < n && all.Next(); {
		key.SetIterKey(all)
		values.Index(len(entries)).SetIterValue(all)
		name, err := e.nameOfKey(key, p.key, at)
		if err != nil {
			return err
		}
		entries = append(entries, entry{name, len(entries)})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	start := len(e.out)
	for i, entry := range entries {
		if i > 0 && entry.name == entries[i-1].name {
			return fmt.Errorf("two keys of a %v have the same text", p.typ)
		}
		if e.out, err = appendString(append(e.out, ','), entry.name); err != nil {
			return err
		}
		e.out = append(e.out, ':')
		if err := e.value(values.Index(entry.value), p.elem, at); err != nil {
			return err
		}
	}
	e.enclose(start, '{', '}')
	return nil
}

func (e *encoder) nameOfKey(key reflect.Value, p *plan, at site) (string, error) {
	switch {
	case key.Kind() == reflect.String:
		return key.String(), nil
	case !p.hasMethods() && p.encode == asInt:
		return strconv.FormatInt(key.Int(), 10), nil
	case !p.hasMethods() && p.encode == asUint:
		return strconv.FormatUint(key.Uint(), 10), nil
	}
	return e.unusualKey(key, p, at)
}

// float writes a number as encoding/json does, which is as JavaScript does.
func (e *encoder) float(f float64, bits int) error {
	abs, format := math.Abs(f), byte('f')
	switch {
	case math.IsInf(f, 0) || math.IsNaN(f):
		return fmt.Errorf("unsupported value: JSON cannot hold %v", f)
	case abs == 0:
	case bits == 64 && (abs < 1e-6 || abs >= 1e21), bits == 32 && (float32(abs) < 1e-6 || float32(abs) >= 1e21):
		format = 'e'
	}
	e.out = strconv.AppendFloat(e.out, f, format, -1, bits)
	if end := len(e.out); format == 'e' && string(e.out[end-4:end-1]) == "e-0" {
		e.out = append(e.out[:end-2], e.out[end-1]) // 1e-07 is written 1e-7
	}
	return nil
}

func (e *encoder) time(v reflect.Value) error {
	t, _ := reflect.TypeAssert[time.Time](v)
	// Zones have local mean times for early dates.
	if _, offset := t.Zone(); offset%60 != 0 {
		return errors.New("the time's zone is no whole minutes from UTC, which JSON would round; use UTC")
	}
	out, err := t.AppendText(append(e.out, '"'))
	if err == nil {
		e.out = append(out, '"')
	}
	return err
}
