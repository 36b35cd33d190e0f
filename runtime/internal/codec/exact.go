package codec

import (
	"encoding"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"time"
	"unicode/utf8"
)

var errInvalidUTF8 = errors.New("the text is not valid UTF-8, which JSON would alter; use []byte")

// checkExact reports the first part of v that encoding/json would alter in
// silence. Its messages name fields but hold no values, since they get logged.
func checkExact(v reflect.Value, depth int) error {
	if depth > 4*MaxDepth { // a pointer and an interface add a step here and none in JSON
		return errTooDeep
	}
	s := typeInfoOf(v.Type())
	if !s.bare && v.CanInterface() {
		if own, err := checkMarshaler(v); own {
			return err
		}
	}
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return errInvalidUTF8
		}
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return nil
		}
		if v.Kind() == reflect.Pointer && encodesAsNull(v.Elem()) {
			return fmt.Errorf("a pointer to a nil %v would arrive as a nil pointer", v.Type().Elem())
		}
		if v.Kind() == reflect.Interface && (v.Type().NumMethod() > 0 || showsNothing(v.Elem().Type())) {
			return fmt.Errorf("a %v inside a %v would not arrive", v.Elem().Type(), v.Type())
		}
		return checkExact(v.Elem(), depth+1)
	case reflect.Struct:
		for _, i := range s.fields {
			if err := checkExact(v.Field(i), depth+1); err != nil {
				return inField(v.Type().Field(i).Name, err)
			}
		}
	case reflect.Slice, reflect.Array:
		if elem := v.Type().Elem(); elem.Kind() <= reflect.Float64 && typeInfoOf(elem).bare {
			return nil // booleans and numbers
		}
		for i := range v.Len() {
			if err := checkExact(v.Index(i), depth+1); err != nil {
				return err
			}
		}
	case reflect.Map:
		// Not Seq2, whose closure would cost every call of this function an allocation.
		for entries := v.MapRange(); entries.Next(); {
			if err := errors.Join(checkExact(entries.Key(), depth+1), checkExact(entries.Value(), depth+1)); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkMarshaler reports whether v has a marshaling method, and checks its use.
func checkMarshaler(v reflect.Value) (own bool, err error) {
	if v.CanAddr() {
		v = v.Addr()
	}
	switch value := v.Interface().(type) {
	case time.Time:
		return true, checkTime(value)
	case *time.Time:
		return true, checkTime(*value)
	case *big.Float:
		return true, checkFloat(value)
	}
	switch t := v.Type(); {
	case t.Implements(jsonMarshaler):
		return true, nil
	case t.Implements(textMarshaler):
		text, err := v.Interface().(encoding.TextMarshaler).MarshalText()
		if err == nil && !utf8.Valid(text) {
			err = errInvalidUTF8
		}
		return true, err
	case marshalsItself(reflect.PointerTo(t)):
		return true, fmt.Errorf("only a *%v can encode itself, and JSON has no pointer to this one; use a pointer", t)
	}
	return false, nil
}

// checkTime catches the local mean times that zones have for early dates.
func checkTime(t time.Time) error {
	if _, offset := t.Zone(); offset%60 != 0 {
		return errors.New("the time's zone is no whole minutes from UTC, which JSON would round; use UTC")
	}
	return nil
}

func checkFloat(f *big.Float) error {
	text := f.Text('g', -1)
	if arrived, ok := new(big.Float).SetString(text); !ok || arrived.Text('g', -1) != text {
		return errors.New("a big.Float arrives with 64 bits, and this one has more; use a big.Rat or a string")
	}
	return nil
}

// showsNothing reports whether t is a struct whose fields JSON all drops, as most
// errors are.
func showsNothing(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	s := typeInfoOf(t)
	return t.Kind() == reflect.Struct && s.bare && t.NumField() > 0 && len(s.fields) == 0
}

func encodesAsNull(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		return v.IsNil() && typeInfoOf(v.Type()).bare
	}
	return false
}

// A fieldError is a fault at a path of fields.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return "field " + e.path + ": " + e.err.Error() }

func inField(name string, err error) error {
	if errors.Is(err, errTooDeep) {
		return err
	}
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{name + "." + inner.path, inner.err}
	}
	return &fieldError{name, err}
}
