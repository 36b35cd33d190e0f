package kit

import (
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

// Echo calls each method of a stub with random arguments. The methods return
// their arguments, which must come back unchanged.
func Echo(t *testing.T, stub any, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	for method, fn := range reflect.ValueOf(stub).Methods() {
		for range 5 {
			args := []reflect.Value{reflect.ValueOf(t.Context())}
			var want, got []any
			for i := 1; i < fn.Type().NumIn(); i++ {
				arg := reflect.New(fn.Type().In(i)).Elem()
				fill(r, arg, 0, true)
				args, want = append(args, arg), append(want, arg.Interface())
			}
			call := fn.Call
			if fn.Type().IsVariadic() {
				call = fn.CallSlice
			}
			for _, result := range call(args) {
				got = append(got, result.Interface())
			}
			if !reflect.DeepEqual(got, append(want, nil)) {
				t.Errorf("%T.%s:\nsent %#v\n got %#v", stub, method.Name, want, got)
			}
		}
	}
}

// fill sets v at random. What a pointer points to may not be nil, since JSON
// has only one null.
func fill(r *rand.Rand, v reflect.Value, depth int, mayBeNil bool) {
	if mayBeNil && (depth > 4 || r.IntN(6) == 0) && v.Kind() != reflect.Struct {
		return
	}
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Unix(r.Int64N(1<<33), r.Int64N(1e9)).UTC()
		return
	case *big.Int:
		p.Lsh(big.NewInt(r.Int64()|1), r.UintN(100))
		return
	case *any:
		*p = []any{"text", true, 0.5, []any{1.0, nil}, map[string]any{"k": "v"}}[r.IntN(5)]
		return
	}
	switch n := r.IntN(3); {
	case v.CanInt():
		v.SetInt(int64(r.Uint64()))
	case v.CanUint():
		v.SetUint(r.Uint64())
	case v.CanFloat():
		v.SetFloat(r.NormFloat64() * math.Pow(10, float64(r.IntN(60)-30)))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		letters := []rune("az\"\\/<&\x00\n é世\u2028\uFFFD😀")
		text := make([]rune, r.IntN(8))
		for i := range text {
			text[i] = letters[r.IntN(len(letters))]
		}
		v.SetString(string(text))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(r, v.Elem(), depth+1, false)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		fallthrough
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			fill(r, v.Index(i), depth+1, true)
		}
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range n {
			key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(r, key, depth+1, true)
			fill(r, elem, depth+1, true)
			v.SetMapIndex(key, elem)
		}
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(r, field, depth+1, true)
		}
	}
}
