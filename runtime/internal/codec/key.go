package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
)

// KeyAt returns the key that //do:key names: path is a parameter, then fields.
func KeyAt(args any, path string) (string, error) {
	key, err := keyAt(reflect.ValueOf(args).Elem(), path)
	if err != nil {
		return "", fmt.Errorf("the key %s: %w", path, err)
	}
	return key, wire.CheckName("key "+path, key)
}

func keyAt(args reflect.Value, path string) (string, error) {
	name, fields, _ := strings.Cut(path, ".")
	v := args.Field(slices.IndexFunc(paramsOf(args.Type()), func(p param) bool { return p.name == name }))
	for field := range strings.FieldsFuncSeq(fields, func(r rune) bool { return r == '.' }) {
		if v = indirect(v); !v.IsValid() {
			return "", nil
		}
		f, _ := v.Type().FieldByName(field)
		v, _ = v.FieldByIndexErr(f.Index) // invalid past a nil embedded pointer
	}
	if v = indirect(v); !v.IsValid() || v.IsZero() {
		return "", nil
	}
	if m, ok := reflect.TypeAssert[encoding.TextMarshaler](v.Addr()); ok {
		text, err := m.MarshalText()
		return string(text), err
	}
	switch {
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), nil
	case v.Kind() == reflect.String:
		return v.String(), nil
	}
	return "", fmt.Errorf("a %v is no string, integer or encoding.TextMarshaler", v.Type())
}

// indirect follows pointers. Past a nil one the value is invalid.
func indirect(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return v
}
