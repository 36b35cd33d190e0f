package sample

import (
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"strconv"
	"time"
)

// known holds values for the types whose parts do not tell how to make one.
var known = []any{
	time.Date(2026, 3, 4, 5, 6, 7, 8, time.UTC),
	*big.NewInt(1 << 52), // JavaScript would round a larger one
	json.Number("1.5e3"),
	json.RawMessage(`{"raw":[null]}`),
}

// fill sets every part of v, down to a depth below which pointers, slices and
// maps stay nil. Another n gives other values, and so another key.
func fill(v reflect.Value, n, depth int) {
	for _, value := range known {
		if v.Type() == reflect.TypeOf(value) {
			v.Set(reflect.ValueOf(value))
			return
		}
	}
	part := func(t reflect.Type) reflect.Value {
		p := reflect.New(t)
		fill(p.Elem(), n, depth-1)
		return p.Elem()
	}
	switch t := v.Type(); {
	case t.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(-int64(n))
	case v.CanUint():
		v.SetUint(uint64(n))
	case v.CanFloat():
		v.SetFloat(float64(n) + 0.5)
	case t.Kind() == reflect.String:
		v.SetString("text " + strconv.Itoa(n))
	case t == reflect.TypeFor[error]():
		v.Set(reflect.ValueOf(errors.New("the cause")))
	case t.Kind() == reflect.Array:
		for _, elem := range v.Seq2() {
			fill(elem, n, depth)
		}
	case t.Kind() == reflect.Struct:
		for f, field := range v.Fields() {
			if f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct {
				fill(field, n, depth)
			}
		}
	case depth == 0:
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		v.Set(reflect.ValueOf([]any{"anything", true}))
	case t.Kind() == reflect.Pointer:
		// The wire refuses a pointer to nil.
		if elem := part(t.Elem()); !elem.IsZero() || elem.Kind() == reflect.Struct {
			v.Set(elem.Addr())
		}
	case t.Kind() == reflect.Slice:
		v.Set(reflect.Append(v, part(t.Elem())))
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(part(t.Key()), part(t.Elem()))
	}
}

// deep is the depth of a value with everything filled in.
const deep = 3

// Error returns an error of type E with every field set.
func Error[E error]() error {
	var e E
	fill(reflect.ValueOf(&e).Elem(), 1, deep)
	return e
}
