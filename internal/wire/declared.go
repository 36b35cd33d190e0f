package wire

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
)

// A Declaration is an error that keeps its identity across the wire: either a
// sentinel or a type.
type Declaration struct {
	Name     string
	Sentinel error
	Type     reflect.Type
}

// Declared is a declared error as a problem document has it.
type Declared struct {
	Name string `json:"name"`
	// Pointer says that the error was a pointer to its type.
	Pointer bool            `json:"pointer,omitzero"`
	Fields  json.RawMessage `json:"fields,omitzero"`
	// Causes has the text of each field of type error, which JSON cannot carry.
	Causes map[string]string `json:"causes,omitzero"`
}

// ContextErrors cross the wire for every service.
var ContextErrors = []Declaration{
	{Name: "context.Canceled", Sentinel: context.Canceled},
	{Name: "context.DeadlineExceeded", Sentinel: context.DeadlineExceeded},
}

var errorType = reflect.TypeFor[error]()

// Describe returns the declared errors that err matches, as they go on the wire
// and as they are. One whose fields cannot be encoded is left out.
func Describe(err error, declarations []Declaration) (described []Declared, matched []error) {
	for _, d := range declarations {
		if d.Type == nil {
			if d.Sentinel != nil && errors.Is(err, d.Sentinel) {
				described, matched = append(described, Declared{Name: d.Name}), append(matched, d.Sentinel)
			}
			continue
		}
		for _, t := range []reflect.Type{d.Type, reflect.PointerTo(d.Type)} {
			target := reflect.New(t)
			if !t.Implements(errorType) || !errors.As(err, target.Interface()) {
				continue
			}
			if one, ok := describeValue(d.Name, target.Elem()); ok {
				described, matched = append(described, one), append(matched, target.Elem().Interface().(error))
			}
		}
	}
	return described, matched
}

func describeValue(name string, err reflect.Value) (Declared, bool) {
	d := Declared{Name: name, Pointer: err.Kind() == reflect.Pointer}
	if err = reflect.Indirect(err); !err.IsValid() {
		return d, false
	}
	v := reflect.New(err.Type()).Elem()
	v.Set(err)
	for name, field := range causeFields(v) {
		if !field.IsNil() {
			if d.Causes == nil {
				d.Causes = map[string]string{}
			}
			d.Causes[name] = field.Interface().(error).Error()
			field.SetZero()
		}
	}
	fields, failure := appendValue(nil, v, shapeOf(v.Type()))
	d.Fields = fields
	return d, failure == nil
}

// causeFields returns the exported fields of type error, by name, of a struct
// that leaves its encoding to JSON.
func causeFields(v reflect.Value) map[string]reflect.Value {
	if v.Kind() != reflect.Struct || !shapeOf(v.Type()).bare {
		return nil
	}
	fields := map[string]reflect.Value{}
	for f, value := range v.Fields() {
		if f.IsExported() && f.Type == errorType && f.Tag.Get("json") != "-" {
			fields[f.Name] = value
		}
	}
	return fields
}

// Restore is the inverse of [Describe]. It skips what this side does not declare.
func Restore(described []Declared, declarations []Declaration) []error {
	var sentinels, values []error
	for _, one := range described {
		i := slices.IndexFunc(declarations, func(d Declaration) bool { return d.Name == one.Name })
		switch {
		case i < 0:
		case declarations[i].Sentinel != nil:
			sentinels = append(sentinels, declarations[i].Sentinel)
		case declarations[i].Type != nil:
			if err := restoreValue(one, declarations[i].Type); err != nil {
				values = append(values, err)
			}
		}
	}
	return append(sentinels, values...)
}

// restoreValue returns nil if the fields do not fit the type.
func restoreValue(d Declared, t reflect.Type) (restored error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	v := reflect.New(t).Elem()
	if decodeValue(d.Fields, v, shapeOf(t)) != nil {
		return nil
	}
	for name, field := range causeFields(v) {
		if text, ok := d.Causes[name]; ok {
			field.Set(reflect.ValueOf(errors.New(text)))
		}
	}
	if d.Pointer {
		v = v.Addr()
	}
	restored, _ = reflect.TypeAssert[error](v)
	return restored
}
