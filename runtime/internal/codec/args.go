package codec

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A param is one field of the struct that carries a method's arguments.
type param struct {
	name     string
	typeInfo *typeInfo
}

var paramLists sync.Map // reflect.Type to []param

func paramsOf(t reflect.Type) []param {
	if params, ok := paramLists.Load(t); ok {
		return params.([]param)
	}
	var params []param
	for f := range t.Fields() {
		params = append(params, param{f.Tag.Get("json"), typeInfoOf(f.Type)})
	}
	paramLists.Store(t, params)
	return params
}

// isZero reports whether an argument is left out. A type's own IsZero is not
// asked: a decimal 0.00 says yes, and would arrive as 0.
func isZero(v reflect.Value) bool {
	return v.IsZero() && (!v.CanFloat() || !math.Signbit(v.Float()))
}

// EncodeArgs returns the request body for args, a pointer to a struct with one
// field per parameter, tagged with its name.
func EncodeArgs(args any) ([]byte, error) {
	v := reflect.ValueOf(args).Elem()
	out := append(make([]byte, 0, 64), '{')
	for i, p := range paramsOf(v.Type()) {
		if isZero(v.Field(i)) {
			continue
		}
		var err error
		if out, err = appendValue(appendName(out, p.name), v.Field(i), p.typeInfo); err != nil {
			return nil, fmt.Errorf("parameter %s: %w", p.name, err)
		}
	}
	return append(out, '}'), nil
}

// appendName begins a member. Names are Go identifiers, which need no escapes.
func appendName(out []byte, name string) []byte {
	if len(out) > 1 {
		out = append(out, ',')
	}
	return append(append(append(out, '"'), name...), '"', ':')
}

// DecodeArgs fills args from a request body, and returns the fingerprint of the
// arguments that are not zero. An unknown parameter is an error, and with
// rejectUnknown so is an unknown member at any depth.
func DecodeArgs(body []byte, args any, rejectUnknown bool) ([16]byte, error) {
	s := newScanner(body)
	defer s.release()
	members, err := s.topObject()
	if err != nil {
		return [16]byte{}, err
	}
	v := reflect.ValueOf(args).Elem()
	params := paramsOf(v.Type())
	counted := members[:0]
	for _, m := range members {
		i := slices.IndexFunc(params, func(p param) bool { return p.name == string(s.name(m)) })
		if i < 0 {
			return [16]byte{}, unknownParam(s.name(m), params)
		}
		if err := s.decodeMember(m, v.Field(i), params[i].typeInfo, rejectUnknown); err != nil {
			return [16]byte{}, fmt.Errorf("parameter %s: %w", params[i].name, err)
		}
		if !isZero(v.Field(i)) {
			counted = append(counted, m)
		}
	}
	return half(s.hash(counted)), nil
}

var errUnknownParam = errors.New("unknown parameter")

// IsUnknownMember reports whether [DecodeArgs] failed on a parameter or a member
// that the arguments do not have. For the second, encoding/json has no error type.
func IsUnknownMember(err error) bool {
	return errors.Is(err, errUnknownParam) || strings.Contains(err.Error(), "json: unknown field ")
}

func unknownParam(name []byte, params []param) error {
	if len(params) == 0 {
		return fmt.Errorf("%w %.64q; the method takes none", errUnknownParam, name)
	}
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.name
	}
	return fmt.Errorf("%w %.64q; the method takes %s", errUnknownParam, name, strings.Join(names, ", "))
}

// ArgsByName returns every argument under its parameter's name.
func ArgsByName(args any) map[string]any {
	v := reflect.ValueOf(args).Elem()
	byName := make(map[string]any, v.NumField())
	for i, p := range paramsOf(v.Type()) {
		byName[p.name] = v.Field(i).Interface()
	}
	return byName
}
