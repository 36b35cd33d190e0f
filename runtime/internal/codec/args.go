package codec

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A param is one field of the struct that carries a method's arguments.
type param struct {
	name string
	plan *plan
}

var paramLists sync.Map // reflect.Type to []param

func paramsOf(t reflect.Type) []param {
	if params, ok := paramLists.Load(t); ok {
		return params.([]param)
	}
	var params []param
	for f := range t.Fields() {
		params = append(params, param{f.Tag.Get("json"), planOf(f.Type)})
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
	e := newEncoder()
	defer e.release()
	for i, p := range paramsOf(v.Type()) {
		if isZero(v.Field(i)) {
			continue
		}
		if err := e.topMember(p.name, v.Field(i), p.plan); err != nil {
			return nil, fmt.Errorf("parameter %s: %w", p.name, err)
		}
	}
	return e.body(), nil
}

// topMember writes an argument or a result. Its name needs no escapes.
func (e *encoder) topMember(name string, v reflect.Value, p *plan) error {
	e.out = append(append(append(e.out, `,"`...), name...), `":`...)
	return e.value(v, p, site{depth: 1})
}

// body returns the object that the members make.
func (e *encoder) body() []byte {
	e.enclose(0, '{', '}')
	return e.take()
}

// DecodeArgs fills args, which is zero, from a request body, and returns the
// fingerprint of the arguments that are not zero. An unknown parameter is an error,
// and with rejectUnknown so is an unknown member at any depth. What the arguments
// take beyond the size of the body is charged to budget, unless that is nil.
func DecodeArgs(body []byte, args any, rejectUnknown bool, budget Budget) (fingerprint [16]byte, err error) {
	d := newDecoder(body, true)
	defer d.release()
	d.rejectUnknown, d.meter = rejectUnknown, meter{budget: budget, owed: -len(body)}
	v := reflect.ValueOf(args).Elem()
	params := paramsOf(v.Type())
	if d.peek() != '{' {
		return fingerprint, d.expected(anObject)
	}
	o, _ := d.openObject() // the first is never too deep
	filled := append(make([]bool, 0, 32), make([]bool, len(params))...)
	for first := true; !d.punctuation('}'); first = false {
		m, name, err := d.name(first)
		if err != nil {
			return fingerprint, err
		}
		i := slices.IndexFunc(params, func(p param) bool { return p.name == string(name) })
		if i < 0 {
			return fingerprint, unknownParam(name, params)
		}
		if filled[i] {
			return fingerprint, twoMembers(name)
		}
		if err := d.value(v.Field(i), params[i].plan); err != nil {
			return fingerprint, fmt.Errorf("parameter %s: %w", params[i].name, err)
		}
		if filled[i] = true; !isZero(v.Field(i)) {
			d.endMember(m)
		}
	}
	if err := cmp.Or(d.closeObject(o), d.end()); err != nil {
		return fingerprint, err
	}
	return half([sha256.Size]byte(d.out[1:])), nil
}

const anObject = "an object, such as {}"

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
