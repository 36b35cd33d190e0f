package wire

import (
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// MaxName is the most bytes that a key or an object's name may have.
const MaxName = 255

// CheckName checks a key or an object's name. What is how the error calls it.
func CheckName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the %s is empty", what)
	case len(name) > MaxName:
		return fmt.Errorf("the %s has %d bytes; the limit is %d", what, len(name), MaxName)
	}
	return nil
}

// Hash returns the digest of a list of texts. Each goes in after its length (as
// a uvarint), so no two lists share their input. Digests are stored, so this
// never changes.
func Hash(parts ...string) [16]byte {
	input := make([]byte, 0, 192)
	for _, part := range parts {
		input = append(binary.AppendUvarint(input, uint64(len(part))), part...)
	}
	return half(sha256.Sum256(input))
}

// RecordID names a record.
func RecordID(caller, service, object, method, key string) [16]byte {
	return Hash(caller, service, object, method, key)
}

// KeyAt returns the key that //do:key names: path is a parameter, then fields.
func KeyAt(args any, path string) (string, error) {
	key, err := keyAt(reflect.ValueOf(args).Elem(), path)
	if err != nil {
		return "", fmt.Errorf("the key %s: %w", path, err)
	}
	return key, CheckName("key "+path, key)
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
