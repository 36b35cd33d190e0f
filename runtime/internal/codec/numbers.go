package codec

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// holdsAny reports whether encoding/json may fill an interface inside t.
func holdsAny(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || unmarshalsItself(t) {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		return true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return holdsAny(t.Elem(), seen)
	}
	return slices.ContainsFunc(encodedFields(t), func(i int) bool { return holdsAny(t.Field(i).Type, seen) })
}

// narrowNumbers turns each json.Number inside an interface into the float64
// that Go programs expect there, unless that would lose digits.
func narrowNumbers(v reflect.Value) {
	s := typeInfoOf(v.Type())
	if !s.holdsAny {
		return
	}
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		if v.IsNil() {
			return
		}
		if v.Kind() == reflect.Pointer || v.Elem().Type() != reflect.TypeFor[json.Number]() {
			narrowNumbers(v.Elem())
		} else if f, ok := exactFloat(v.Elem().String()); ok {
			v.Set(reflect.ValueOf(f))
		}
	case reflect.Struct:
		for _, i := range s.fields {
			narrowNumbers(v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			narrowNumbers(v.Index(i))
		}
	case reflect.Map:
		settable := reflect.New(v.Type().Elem()).Elem()
		for key, value := range v.Seq2() {
			settable.Set(value)
			narrowNumbers(settable)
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
