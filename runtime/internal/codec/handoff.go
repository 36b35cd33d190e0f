package codec

// This file holds all that is left to a type's own methods or to encoding/json,
// with the checks around it.

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"

	"github.com/dogen/dogen/internal/shared/jsonrule"
	"github.com/dogen/dogen/internal/shared/wire"
)

// receiver returns v as encoding/json must be given it, to find the methods that
// it would find at this site.
func (at site) receiver(v reflect.Value) (value any, hasAddress bool) {
	if v.CanAddr() && !at.copied {
		return v.Addr().Interface(), true
	}
	return v.Interface(), false
}

// readBack checks the JSON from start on, which the encoder did not write itself,
// as the receiver will. It calls member, if that is set, for each member of an object.
func (e *encoder) readBack(start int, at site, member func(name []byte) error) error {
	d := newDecoder(e.out[start:], false)
	defer d.release()
	if d.depth = int(at.depth); member == nil {
		return d.skip()
	}
	return d.eachMember(func(name []byte) error { return cmp.Or(member(name), d.skip()) })
}

func (e *encoder) byMethod(v reflect.Value, p *plan, at site) error {
	if !v.CanInterface() {
		return nil // the struct that embeds it is unusual, so this is a trial
	}
	start, method := len(e.out), p.marshaler
	value, hasAddress := at.receiver(v)
	if !hasAddress && method != "" {
		if method = p.valueMarshaler; method == "" {
			return fmt.Errorf("only a *%v can encode itself, and JSON has no pointer to this one; use a pointer", p.typ)
		}
	}
	if f, ok := value.(*big.Float); ok && !fitsIn64Bits(f) {
		return errors.New("a big.Float arrives with 64 bits, and this one has more; use a big.Rat or a string")
	}
	var err error
	switch {
	case jsonrule.IsText(method):
		return e.text(value, method)
	case p.typ == reflect.TypeFor[json.RawMessage]() && !v.IsNil():
		// Not through a json.Encoder, which from Go 1.27 escapes U+2028 in it.
		out := bytes.NewBuffer(e.out)
		err = json.Compact(out, v.Bytes())
		e.out = out.Bytes()
	default:
		var text []byte
		text, err = wire.Marshal(value)
		e.out = append(e.out, text...)
	}
	if err != nil {
		return err
	}
	return e.readBack(start, at, nil)
}

// text writes a value by its text method. encoding/json would replace invalid UTF-8.
func (e *encoder) text(value any, method string) (err error) {
	var text []byte
	if method == jsonrule.AppendText {
		text, err = value.(encoding.TextAppender).AppendText(nil)
	} else {
		text, err = value.(encoding.TextMarshaler).MarshalText()
	}
	if err != nil {
		return fmt.Errorf("%s of %T: %w", method, value, err)
	}
	e.out, err = appendString(e.out, string(text))
	return err
}

func fitsIn64Bits(f *big.Float) bool {
	text := f.Text('g', -1)
	arrived, ok := new(big.Float).SetString(text)
	return ok && arrived.Text('g', -1) == text
}

// oneWay writes a value whose type lacks half of its methods, if it reads back the
// same. The generator lets such a type through only if a directive vouches for it.
func (e *encoder) oneWay(v reflect.Value, p *plan, at site) error {
	start := len(e.out)
	if err := e.byForm(v, p, at); err != nil || !v.CanInterface() {
		return err
	}
	if arrived := reflect.New(p.typ).Elem(); Decode(e.out[start:], arrived) != nil || !reflect.DeepEqual(arrived.Interface(), v.Interface()) {
		has := p.marshaler + p.unmarshaler
		return fmt.Errorf("this %v would not arrive as it is, because the type has %s but no %s", p.typ, has, jsonrule.Inverse(has))
	}
	return nil
}

// try checks a value, and writes nothing.
func (e *encoder) try(v reflect.Value, p *plan, at site) error {
	start := len(e.out)
	at.trial = true
	err := e.value(v, p, at)
	e.out = e.out[:start]
	return err
}

// quoted writes a field that has the option string.
func (e *encoder) quoted(v reflect.Value, f *field, at site) error {
	if err := e.try(v, f.plan, at); err != nil {
		return err
	}
	holder := reflect.New(f.quoted).Elem()
	holder.Field(0).Set(v)
	value, _ := at.receiver(holder)
	text, err := json.Marshal(value)
	if err == nil {
		e.quotedHTML = e.quotedHTML || bytes.Contains(text, []byte(`\\u00`))
		e.out = append(e.out, text[len(`{"V":`):len(text)-1]...)
	}
	return err
}

func (e *encoder) unusualStruct(v reflect.Value, p *plan, at site) error {
	start, checking := len(e.out), at
	checking.trial, e.quotedHTML = true, e.quotedHTML && at.trial
	if err := e.structure(v, p, checking); err != nil {
		return err
	}
	if err := e.checkRest(v, p, checking); err != nil || at.trial {
		return err
	}
	marshal := wire.Marshal
	if e.quotedHTML {
		marshal = json.Marshal
	}
	value, _ := at.receiver(v)
	text, err := marshal(value)
	if err != nil {
		return err
	}
	e.out = append(e.out[:start], text...)
	return e.readBack(start, at, nil)
}

// checkRest checks the field that holds the members that no other field has.
func (e *encoder) checkRest(v reflect.Value, p *plan, at site) error {
	if p.rest == nil {
		return nil
	}
	rest := reflect.Indirect(p.rest.in(v))
	if !rest.IsValid() || rest.Len() == 0 {
		return nil
	}
	start := len(e.out)
	err := e.value(rest, planOf(rest.Type()), at)
	if err == nil && e.out[start] == '{' && !at.inAny {
		err = e.readBack(start, at, func(name []byte) error {
			if i, ok := p.find(name); ok {
				return fmt.Errorf("one of its members would arrive in the field %s", p.fields[i].goName)
			}
			return nil
		})
	}
	if e.out = e.out[:start]; err != nil {
		return inField(p.rest.goName, err)
	}
	return nil
}

// unusualKey returns the name that encoding/json gives a map's key.
func (e *encoder) unusualKey(key reflect.Value, p *plan, at site) (string, error) {
	if jsonrule.IsText(p.valueMarshaler) || p.encode == asTime {
		if err := e.try(key, p, at); err != nil {
			return "", err
		}
	}
	alone := reflect.MakeMap(reflect.MapOf(p.typ, reflect.TypeFor[bool]()))
	alone.SetMapIndex(key, reflect.ValueOf(true))
	text, err := json.Marshal(alone.Interface())
	if err != nil {
		return "", fmt.Errorf("JSON cannot hold this map key of type %v: %w", p.typ, err)
	}
	var name string
	err = Decode(text[1:len(text)-len(":true}")], reflect.ValueOf(&name).Elem())
	return name, err
}

// unmarshalKey sets key to what encoding/json makes of a member's name.
func unmarshalKey(name []byte, key reflect.Value) error {
	alone := reflect.New(reflect.MapOf(key.Type(), reflect.TypeFor[bool]()))
	text, _ := appendString([]byte("{"), string(name)) // the scanner has checked it
	if err := json.Unmarshal(append(text, ":true}"...), alone.Interface()); err != nil {
		return fmt.Errorf("a map key of type %v: %w", key.Type(), err)
	}
	key.Set(alone.Elem().MapKeys()[0])
	return nil
}

// handOff sets v from raw, which the scanner has checked.
func (d *decoder) handOff(raw []byte, v reflect.Value, p *plan) (err error) {
	if err := d.spend(len(raw)); err != nil || d.trial {
		return err
	}
	if p.decodesIntoNil {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("the %s of a %v, which embeds a nil pointer, panicked: %v", p.unmarshaler, p.typ, value)
			}
		}()
	}
	target := v.Addr().Interface()
	switch {
	case p.decode == unsendable:
		return fmt.Errorf("JSON cannot hold a %v", p.typ)
	case p.decode == byMethod && p.unmarshaler == jsonrule.UnmarshalJSON:
		return target.(json.Unmarshaler).UnmarshalJSON(raw)
	case p.decode != asUnusualStruct && !d.rejectUnknown:
		return json.Unmarshal(raw, target)
	}
	from := json.NewDecoder(bytes.NewReader(raw))
	if d.rejectUnknown {
		from.DisallowUnknownFields()
	}
	if p.decode == asUnusualStruct {
		from.UseNumber()
	}
	if err = from.Decode(target); err == nil {
		narrowNumbers(v, p)
	}
	return err
}

// quoted reads a field that has the option string.
func (d *decoder) quoted(v reflect.Value, f *field) error {
	raw, err := d.raw()
	if err := cmp.Or(err, d.spend(len(raw))); err != nil || d.trial {
		return err
	}
	holder := reflect.New(f.quoted)
	err = json.Unmarshal(fmt.Appendf(nil, `{"V":%s}`, raw), holder.Interface())
	v.Set(holder.Elem().Field(0))
	return err
}

// unusualStruct first reads the text into a struct that is thrown away. That finds
// two members for one field, and charges for the memory that encoding/json will take.
func (d *decoder) unusualStruct(v reflect.Value, p *plan) error {
	if d.trial {
		return d.structure(v, p)
	}
	start := d.pos
	d.trial = true
	err := d.structure(reflect.New(p.typ).Elem(), p)
	if d.trial = false; err != nil {
		return err
	}
	return d.handOff(d.in[start:d.pos], v, p)
}

// spendOnSlice charges for a slice. encoding/json grows one in steps, which come to
// about five times its size.
func (d *decoder) spendOnSlice(n int) error {
	if d.trial {
		n *= 6
	}
	return d.spend(n)
}
