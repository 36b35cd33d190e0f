package codec

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"time"
)

// A decoder fills values, which must be zero, from the JSON that its scanner reads.
type decoder struct {
	scanner
	rejectUnknown bool
	// trial is set while a text is only checked, and encoding/json reads it later.
	// No method of a user's is called then.
	trial bool
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func newDecoder(in []byte, hashing bool) *decoder {
	d := decoders.Get().(*decoder)
	d.in, d.hashing = bytes.TrimPrefix(in, []byte("\uFEFF")), hashing
	return d
}

func (d *decoder) release() {
	if max(cap(d.out), cap(d.unescaped), len(d.in)) > maxPooled {
		return
	}
	d.in, d.pos, d.depth, d.meter, d.rejectUnknown, d.trial = nil, 0, 0, meter{}, false, false
	d.out, d.members, d.counted, d.next = d.out[:0], d.members[:0], d.counted[:0], 0
	decoders.Put(d)
}

// Decode sets v, which is addressable, to the value of a JSON text.
func Decode(text []byte, v reflect.Value) error {
	d := newDecoder(text, false)
	defer d.release()
	v.SetZero()
	if err := d.value(v, planOf(v.Type())); err != nil {
		return err
	}
	return d.end()
}

// value reads a value into v. If it is not of the sort that v's type is written as,
// encoding/json says what that means, which is mostly an error.
func (d *decoder) value(v reflect.Value, p *plan) error {
	switch c := d.peek(); {
	case c == 'n' && p.decode != byMethod:
		return d.word("null")
	case c == '"' && (p.decode == asString || p.decode == asBytes || p.decode == asTime):
		return d.text(v, p)
	case (c-'0' <= 9 || c == '-') && (p.decode == asInt || p.decode == asUint || p.decode == asFloat):
		return d.numeric(v, p)
	case c == '{' && p.decode == asStruct:
		return d.structure(v, p)
	case c == '[' && (p.decode == asSlice || p.decode == asBytes || p.decode == asArray):
		return d.elements(v, p)
	case (c == 't' || c == 'f') && p.decode == asBool:
		v.SetBool(c == 't')
		return d.skip()
	case p.decode == asPointer && v.CanSet():
		if err := d.spend(p.elem.size); err != nil {
			return err
		}
		v.Set(reflect.New(p.elem.typ))
		return d.value(v.Elem(), p.elem)
	case c == '{' && p.decode == asMap:
		return d.entries(v, p)
	case c == '{' && p.decode == asUnusualStruct:
		return d.unusualStruct(v, p)
	case p.decode == asInterface && p.typ.NumMethod() == 0:
		value, err := d.any()
		if err == nil {
			v.Set(reflect.ValueOf(value))
		}
		return err
	}
	raw, err := d.raw()
	if err != nil {
		return err
	}
	return d.handOff(raw, v, p)
}

func (d *decoder) text(v reflect.Value, p *plan) error {
	start := d.pos
	text, err := d.string()
	if err := cmp.Or(err, d.spend(len(text))); err != nil {
		return err
	}
	raw := d.in[start:d.pos]
	switch p.decode {
	case asString:
		v.SetString(string(text))
		return nil
	case asTime:
		if t, _ := reflect.TypeAssert[*time.Time](v.Addr()); t.UnmarshalJSON(raw) == nil {
			return nil
		}
	case asBytes:
		if decoded, err := base64.StdEncoding.AppendDecode([]byte{}, text); err == nil && !p.elem.hasMethods() {
			v.SetBytes(decoded)
			return nil
		}
	}
	return d.handOff(raw, v, p)
}

func (d *decoder) numeric(v reflect.Value, p *plan) error {
	literal, err := d.number()
	if err != nil || setNumber(v, p, literal) {
		return err
	}
	return d.handOff(literal, v, p)
}

// setNumber reports whether the literal is a value of v's type.
func setNumber(v reflect.Value, p *plan, literal []byte) bool {
	switch bits := p.size * 8; p.decode {
	case asInt:
		n, err := parseInt(literal, bits)
		v.SetInt(n)
		return err == nil
	case asUint:
		n, err := strconv.ParseUint(string(literal), 10, bits)
		v.SetUint(n)
		return err == nil
	default:
		f, err := strconv.ParseFloat(string(literal), bits)
		v.SetFloat(f)
		return err == nil
	}
}

func parseInt(literal []byte, bits int) (int64, error) {
	if bits == strconv.IntSize {
		n, err := strconv.Atoi(string(literal)) // which has a short cut
		return int64(n), err
	}
	return strconv.ParseInt(string(literal), 10, bits)
}

func (d *decoder) elements(v reflect.Value, p *plan) error {
	n, err := d.openArray()
	if err != nil {
		return err
	}
	if p.decode != asArray {
		if err := d.spendOnSlice(n * p.elem.size); err != nil {
			return err
		}
		if n == 0 {
			v.Set(p.empty)
		}
		v.Grow(n)
		v.SetLen(n)
	}
	room := v.Len()
	return d.eachElement(n, func(i int) error {
		if i >= room {
			return d.skip()
		}
		return d.value(v.Index(i), p.elem)
	})
}

func (d *decoder) entries(v reflect.Value, p *plan) error {
	v.Set(reflect.MakeMap(p.typ))
	key, value := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	return d.eachMember(func(name []byte) error {
		// A map keeps spare slots, and at least 8.
		slots := 2
		if v.Len() == 0 && p.elem.size <= 128 {
			slots = 8
		}
		if err := d.spend(slots*(p.key.size+p.elem.size) + len(name)); err != nil {
			return err
		}
		if p.key.decode == asString {
			key.SetString(string(name))
		} else if err := d.key(name, key, p.key); err != nil {
			return err
		}
		value.SetZero()
		if err := d.value(value, p.elem); err != nil {
			return err
		}
		had := v.Len()
		if v.SetMapIndex(key, value); v.Len() == had && p.key.decode != asString && !d.trial {
			return fmt.Errorf("the JSON has two members that are the same key of a %v", p.typ)
		}
		return nil
	})
}

func (d *decoder) key(name []byte, key reflect.Value, p *plan) error {
	if d.trial || (p.decode == asInt || p.decode == asUint) && setNumber(key, p, name) {
		return nil
	}
	return unmarshalKey(name, key)
}

func (d *decoder) structure(v reflect.Value, p *plan) error {
	o, err := d.openObject()
	if err != nil {
		return err
	}
	filled := append(make([]bool, 0, 32), make([]bool, len(p.fields))...)
	for next, first := 0, true; ; first = false {
		// Most texts come from the encoder, so the next field's name is tried first.
		var m member
		i := next
		expected := i < len(p.fields) && !filled[i] && d.acceptText(p.fields[i].writtenAs(first))
		if !expected {
			if d.punctuation('}') {
				return d.closeObject(o)
			}
			var name []byte
			if m, name, err = d.name(first); err != nil {
				return err
			}
			var known bool
			if i, known = p.find(name); !known {
				if err := d.unknownMember(name, p); err != nil {
					return err
				}
				d.endMember(m)
				continue
			}
			if filled[i] {
				return fmt.Errorf("the JSON has two members for the field %q", p.fields[i].Name)
			}
		}
		f := &p.fields[i]
		if expected && d.hashing {
			m = member{order: f.order, start: len(d.out)}
			d.out = append(d.out, f.canonical...)
		}
		if f.via == nil && f.quoted == nil {
			err = d.value(v.Field(f.index), f.plan)
		} else {
			err = d.field(v, f)
		}
		if err != nil {
			return inField(f.Name, err)
		}
		if d.hashing {
			d.endMember(m)
		}
		filled[i], next = true, i+1
	}
}

// writtenAs returns the field's name as the encoder writes it, in the first member
// of an object or in a later one.
func (f *field) writtenAs(first bool) string {
	if first {
		return f.written[1:]
	}
	return f.written
}

// field reads a field of the struct v, and allocates the inlined structs on the way.
func (d *decoder) field(v reflect.Value, f *field) error {
	for _, i := range f.via {
		if v = v.Field(i); v.Kind() == reflect.Pointer && v.IsNil() {
			if !v.CanSet() {
				return fmt.Errorf("it is behind an embedded pointer to the unexported %v, which JSON cannot allocate", v.Type().Elem())
			}
			if err := d.spend(int(v.Type().Elem().Size())); err != nil {
				return err
			}
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v)
	}
	if f.quoted != nil {
		return d.quoted(v.Field(f.index), f)
	}
	return d.value(v.Field(f.index), f.plan)
}

func (d *decoder) unknownMember(name []byte, p *plan) error {
	if d.rejectUnknown && !d.trial {
		return fmt.Errorf("%w %.64q", errUnknownMember, name)
	}
	if p.rest != nil {
		if t := derefUnnamed(p.rest.typ); t.Kind() == reflect.Map {
			return cmp.Or(d.spend(2*int(t.Elem().Size())), d.value(reflect.New(t.Elem()).Elem(), planOf(t.Elem())))
		}
	}
	return d.skip()
}
