package probe

import (
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"strings"
)

func identity(name string) string {
	name, _, _ = strings.Cut(name, "_")
	return name
}

// A style says how much of a value is zero.
type style int

const (
	full   style = iota
	sparse       // only strings and fields called First are set
	zeroLeaves
	zero
)

// A filler makes a value from its path, so that both versions make the same.
type filler struct {
	style style
	large bool   // integers are at the end of their range
	only  values // if set, other paths stay zero
}

func (f filler) fill(path string, v reflect.Value) {
	if _, known := f.only[path]; f.style == zero || f.only != nil && !known || len(path) > 60 {
		return
	}
	if f.style == sparse && v.Kind() != reflect.Struct && v.Kind() != reflect.String && !strings.HasSuffix(path, "First") {
		return
	}
	n := int64(crc32.ChecksumIEEE([]byte(path))%100) + 1
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(path, v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			f.fill(fieldPath(path, field), value)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 3, 3))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			f.fill(fmt.Sprint(path, "#", i), v.Index(i))
		}
	case reflect.Map:
		key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		f.fill(path+"#key", key)
		f.fill(path+"#elem", elem)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, elem)
	default:
		if f.style != zeroLeaves {
			f.leaf(n, v)
		}
	}
}

func (f filler) leaf(n int64, v reflect.Value) {
	switch {
	case v.CanInt() && f.large:
		v.SetInt(-1<<(v.Type().Bits()-1) + n)
	case v.CanInt():
		v.SetInt(n)
	case v.CanUint() && f.large:
		v.SetUint(1<<v.Type().Bits() - uint64(n))
	case v.CanUint():
		v.SetUint(uint64(n))
	case v.CanFloat():
		v.SetFloat(float64(n) / 7)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint("s", n))
	case v.Type() == reflect.TypeFor[error]():
		v.Set(reflect.ValueOf(errors.New("cause")))
	}
}

func fieldPath(path string, f reflect.StructField) string {
	if f.Anonymous {
		return path
	}
	return path + "." + identity(f.Name)
}

// values holds the parts of some values, by path.
type values map[string]string

func (vs values) read(path string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if vs[path] = "nil"; !v.IsNil() {
			vs.read(path, v.Elem())
		}
	case reflect.Struct:
		vs[path] = "struct"
		for field, value := range v.Fields() {
			vs.read(fieldPath(path, field), value)
		}
	case reflect.Slice, reflect.Array:
		vs[path] = fmt.Sprint("length ", v.Len())
		for i := range v.Len() {
			vs.read(fmt.Sprint(path, "#", i), v.Index(i))
		}
	case reflect.Map:
		vs[path] = fmt.Sprint("length ", v.Len())
		for key, elem := range v.Seq2() {
			vs.read(path+"#key", key)
			vs.read(path+"#elem", elem)
		}
	case reflect.Int64: // a time.Duration would print its units
		vs[path] = fmt.Sprint(v.Int())
	default:
		vs[path] = fmt.Sprint(v)
	}
}

// arrivedAs fails if a part that both sides know has changed on the way, or if the
// receiver counts on a part that the sender no longer has. Those have "Needed" in
// their names.
func (vs values) arrivedAs(got values) error {
	for path, have := range got {
		if want, both := vs[path]; both && have != want || !both && strings.Contains(path, "Needed") {
			return fmt.Errorf("%s was sent as %q, and arrived as %q", path, want, have)
		}
	}
	for path := range vs {
		if _, both := got[path]; !both && strings.Contains(path, "Needed") {
			return fmt.Errorf("%s was dropped", path)
		}
	}
	return nil
}
