package codec

import (
	"cmp"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// What an interface takes, and about what the smallest map[string]any does.
const anySize, mapSize = 16, 320

// any reads a value in its JSON form.
func (d *decoder) any() (any, error) {
	switch c := d.peek(); c {
	case '{':
		object := map[string]any{}
		err := d.eachMember(func(name []byte) (err error) {
			key := string(name)
			object[key], err = d.any()
			return cmp.Or(err, d.spend(4*anySize+len(key)))
		})
		return object, cmp.Or(err, d.spend(mapSize))
	case '[':
		n, err := d.openArray()
		if err := cmp.Or(err, d.spendOnSlice((n+2)*anySize)); err != nil {
			return nil, err
		}
		array := make([]any, n)
		return array, d.eachElement(n, func(i int) (err error) {
			array[i], err = d.any()
			return err
		})
	case '"':
		text, err := d.string()
		return string(text), cmp.Or(err, d.spend(anySize+len(text)))
	case 'n':
		return nil, d.skip()
	case 't', 'f':
		return c == 't', d.skip()
	}
	literal, err := d.number()
	return anyNumber(string(literal)), cmp.Or(err, d.spend(anySize))
}

// anyNumber returns the float64 that Go programs expect in an interface, or a
// json.Number if that would lose digits.
func anyNumber(literal string) any {
	if f, ok := exactFloat(literal); ok {
		return f
	}
	return json.Number(strings.Clone(literal))
}

// narrowNumbers applies [anyNumber] to what encoding/json has decoded with UseNumber.
func narrowNumbers(v reflect.Value, p *plan) {
	switch p.decode {
	case asInterface:
		if number, ok := reflect.TypeAssert[json.Number](v); ok {
			v.Set(reflect.ValueOf(anyNumber(string(number))))
		} else if !v.IsNil() {
			narrowNumbers(v.Elem(), planOf(v.Elem().Type()))
		}
	case asPointer:
		if !v.IsNil() {
			narrowNumbers(v.Elem(), p.elem)
		}
	case asStruct, asUnusualStruct:
		for _, f := range p.fieldsAndRest() {
			if value := f.in(v); value.IsValid() {
				narrowNumbers(value, f.plan)
			}
		}
	case asSlice, asArray:
		for i := range v.Len() {
			narrowNumbers(v.Index(i), p.elem)
		}
	case asMap:
		settable := reflect.New(p.elem.typ).Elem()
		for key, value := range v.Seq2() {
			settable.Set(value)
			narrowNumbers(settable, p.elem)
			v.SetMapIndex(key, settable)
		}
	}
}

func exactFloat(literal string) (float64, bool) {
	f, err := strconv.ParseFloat(literal, 64)
	if err != nil {
		return 0, false
	}
	if !strings.ContainsAny(literal, ".eE") {
		return f, math.Abs(f) < 1<<53
	}
	return f, significand(literal) == significand(strconv.FormatFloat(f, 'e', -1, 64))
}

// significand returns a number's digits without the zeros at either end.
func significand(literal string) string {
	digits, _, _ := strings.Cut(strings.ToLower(literal), "e")
	return strings.Trim(strings.Replace(digits, ".", "", 1), "-0")
}
