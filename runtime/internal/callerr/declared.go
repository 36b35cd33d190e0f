package callerr

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/codec"
)

// A Declaration is an error that keeps its identity across the wire: either a
// sentinel or a type.
type Declaration struct {
	Name     string
	Sentinel error
	Type     reflect.Type
}

// ContextErrors cross the wire for every service.
var ContextErrors = []Declaration{
	{Name: wire.ErrorCanceled, Sentinel: context.Canceled},
	{Name: wire.ErrorDeadlineExceeded, Sentinel: context.DeadlineExceeded},
}

var errorType = reflect.TypeFor[error]()

// Describe returns the declared errors that err matches, as they go on the wire
// and as they are. One whose fields cannot be encoded is left out.
func Describe(err error, declarations []Declaration) (described []wire.Declared, matched []error) {
	for _, d := range declarations {
		if d.Type == nil {
			if d.Sentinel != nil && errors.Is(err, d.Sentinel) {
				described, matched = append(described, wire.Declared{Name: d.Name}), append(matched, d.Sentinel)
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

func describeValue(name string, err reflect.Value) (wire.Declared, bool) {
	d := wire.Declared{Name: name, Pointer: err.Kind() == reflect.Pointer}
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
	fields, failure := codec.Encode(v)
	d.Fields = fields
	return d, failure == nil
}

// causeFields returns the exported fields of type error, by name, of a struct
// that leaves its encoding to JSON.
func causeFields(v reflect.Value) map[string]reflect.Value {
	if v.Kind() != reflect.Struct || codec.HasOwnEncoding(v.Type()) {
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

// Restore returns the error that has this text, and matches the errors that
// [Describe] listed and the extra ones. A sentinel that was not wrapped comes back
// as itself, so that == works too.
func Restore(text string, described []wire.Declared, declarations []Declaration, extra ...error) error {
	matches := restoreAll(described, declarations)
	if len(extra) == 0 && len(described) == 1 && described[0].Fields == nil && len(matches) == 1 && matches[0].Error() == text {
		return matches[0]
	}
	return &remoteError{text, append(matches, extra...)}
}

// CanRestore reports whether this side declares an error, with fields that fit.
func CanRestore(described wire.Declared, declarations []Declaration) bool {
	return restoreAll([]wire.Declared{described}, declarations) != nil
}

// A remoteError is an error from the other side: its text, and what it matches.
type remoteError struct {
	text    string
	matches []error
}

func (e *remoteError) Error() string   { return e.text }
func (e *remoteError) Unwrap() []error { return e.matches }

// restoreAll is the inverse of [Describe]. It skips what this side does not declare.
func restoreAll(described []wire.Declared, declarations []Declaration) []error {
	var sentinels, values []error
	for _, one := range described {
		i := slices.IndexFunc(declarations, func(d Declaration) bool { return d.Name == one.Name })
		switch {
		case i < 0:
		case declarations[i].Sentinel != nil:
			sentinels = append(sentinels, Unmarked(declarations[i].Sentinel)) // var ErrBusy = do.TryAgain(…)
		case declarations[i].Type != nil:
			if err := restoreValue(one, declarations[i].Type); err != nil {
				values = append(values, err)
			}
		}
	}
	return append(sentinels, values...)
}

// restoreValue returns nil if the fields do not fit the type.
func restoreValue(d wire.Declared, t reflect.Type) (restored error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	v := reflect.New(t).Elem()
	if codec.Decode(d.Fields, v) != nil {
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
