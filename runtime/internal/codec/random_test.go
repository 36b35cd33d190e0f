package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The types that reflect cannot make: those with names, methods or unexported parts.
type (
	label string
	octet uint8
	level int    // has text methods
	cents int64  // has JSON methods, on its pointer
	loud  string // reads itself, and is written plainly
	blank struct{ N int }
	tree  struct {
		Name     string  `json:"name,omitempty"`
		Children []*tree `json:"children"`
	}
	Base struct {
		ID   int
		Note string `json:"note"`
	}
	Other struct {
		ID   int
		Note string
	}
	Left     struct{ Wrapped }
	Right    struct{ Wrapped }
	Wrapped  struct{ Base }
	unlisted struct{ Deep any }
	shadowed struct {
		Base
		*Other
		unlisted
		Note string `json:"note"`
	}
	diamond struct {
		Left
		*Right
	}
	boxed struct {
		unlisted `json:"box,omitzero"`
	}
)

func (l level) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "L<%d", int(l)), nil }
func (l *level) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(strings.TrimPrefix(string(text), "L<"))
	*l = level(n)
	return err
}

func (c *cents) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, "[ %d ]", int64(*c)), nil }
func (c *cents) UnmarshalJSON(text []byte) error {
	parts := [1]int64{-1} // which shows that null comes here too
	err := json.Unmarshal(text, &parts)
	*c = cents(parts[0])
	return err
}

func (l *loud) UnmarshalText(text []byte) error {
	if *l = loud(text); len(text) > 40 {
		return errors.New("too long")
	}
	return nil
}

func (b blank) IsZero() bool { return b.N%2 == 0 }

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v).Elem())
	}
	return types
}

var (
	leafTypes = typesOf(new(bool), new(int), new(int8), new(int32), new(int64), new(uint), new(uint8), new(uint16), new(uint64), new(uintptr),
		new(float32), new(float64), new(string), new(string), new([]byte), new(any), new(time.Time), new(time.Duration), new(json.Number),
		new(json.RawMessage), new(big.Int), new(netip.Addr), new(label), new(octet), new(level), new(cents), new(loud), new(blank),
		new(tree), new(shadowed), new(diamond), new(boxed), new(map[string]any))
	keyTypes      = typesOf(new(string), new(string), new(label), new(int), new(int8), new(uint16), new(level), new(loud), new(netip.Addr))
	embeddedTypes = typesOf(new(Base), new(*Base), new(Other), new(*Other), new(Wrapped))

	fieldNames = []string{"A", "Ab", "AB", "ID", "Note", "K", "Long_name_1", "Long_name_2", "É"}
	tagNames   = []string{"", "", "", "", "a", "id", "ID", "note", "a<b", "\u212a", "é", "-", "a b", "long_name_1", "€"}
	tagOptions = []string{"", "", "", "", "", "", ",", ",omitempty", ",omitempty", ",omitzero", ",string", ",omitempty,string", ",inline", ",embed", ",case:strict"}
	texts      = []string{"", "a", "A", "id", "tea", "1", "01", "-1", "true", "null", "L<3", "<&>", "é€😀", "\u2028", "\"\\/\b\f\n\r\t\x00\x1f\x7f",
		"AQID", "127.0.0.1", "2026-01-02T03:04:05.6+07:00", "long_name_1", "long_name_2", `"x"`, strings.Repeat("long é", 9)}
	literals = []string{"0", "-0", "1", "-1", "127", "128", "256", "65536", "1.0", "1.5", "1e2", "1E-7", "1e39", "1e999", "9007199254740993",
		"9223372036854775807", "-9223372036854775808", "9223372036854775808", "18446744073709551616", "0.100000000000000000001"}
	floats = []float64{0, math.Copysign(0, -1), 1, -1.5, 0.1, 1e-6, 1e-7, 1e-10, 1e20, 1e21, 3.4e38, 5e-324}
)

// A random makes types, values and texts.
type random struct{ *rand.Rand }

func pick[T any](r random, from []T) T { return from[r.IntN(len(from))] }

func (r random) oneIn(n int) bool { return r.IntN(n) == 0 }

func (r random) typ(depth int) reflect.Type {
	if depth == 0 {
		return pick(r, leafTypes)
	}
	switch r.IntN(9) {
	case 0:
		return reflect.PointerTo(r.typ(depth - 1))
	case 1:
		return reflect.SliceOf(r.typ(depth - 1))
	case 2:
		return reflect.ArrayOf(r.IntN(3), r.typ(depth-1))
	case 3:
		return reflect.MapOf(pick(r, keyTypes), r.typ(depth-1))
	case 4, 5:
		return pick(r, leafTypes)
	}
	var fields []reflect.StructField
	for range r.IntN(6) {
		f := reflect.StructField{Name: pick(r, fieldNames), Type: r.typ(depth - 1)}
		if r.oneIn(6) {
			f.Type, f.Anonymous = pick(r, embeddedTypes), true
			f.Name = derefUnnamed(f.Type).Name()
		}
		if tag := pick(r, tagNames) + pick(r, tagOptions); tag != "" && !r.oneIn(3) {
			f.Tag = reflect.StructTag("json:" + strconv.Quote(tag))
		}
		if !slices.ContainsFunc(fields, func(other reflect.StructField) bool { return other.Name == f.Name }) {
			fields = append(fields, f)
		}
	}
	return reflect.StructOf(fields)
}

// fill sets v to a random value.
func (r random) fill(v reflect.Value, depth int) {
	if depth < 0 || r.oneIn(7) {
		return
	}
	if v.CanSet() && r.fillSpecial(v.Addr().Interface()) {
		return
	}
	switch k := v.Kind(); {
	case k == reflect.Struct:
		for _, field := range v.Fields() {
			r.fill(field, depth-1)
		}
	case k == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(r.Uint64()) >> r.IntN(64))
	case v.CanUint():
		v.SetUint(r.Uint64() >> r.IntN(64))
	case v.CanFloat():
		v.SetFloat(pick(r, append(floats, r.NormFloat64())))
	case k == reflect.String:
		v.SetString(pick(r, texts))
	case k == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.fill(v.Elem(), depth-1)
	case k == reflect.Interface:
		inner := reflect.New(r.typ(1)).Elem()
		r.fill(inner, depth-1)
		v.Set(inner)
	case k == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range r.IntN(4) {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			r.fill(key, 1)
			r.fill(value, depth-1)
			v.SetMapIndex(key, value)
		}
	default:
		if n := r.IntN(4); k == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			r.fill(v.Index(i), depth-1)
		}
	}
}

func (r random) fillSpecial(target any) bool {
	switch p := target.(type) {
	case *time.Time:
		*p = time.Unix(r.Int64N(1<<33), r.Int64N(2)*r.Int64N(1e9)).In(time.FixedZone("", 900*(r.IntN(9)-4)))
	case *json.Number:
		*p = json.Number(pick(r, literals))
	case *json.RawMessage:
		*p = r.write(nil, r.json(2), 0)
	case *big.Int:
		p.Lsh(big.NewInt(r.Int64()), r.UintN(80))
	case *netip.Addr:
		*p = netip.AddrFrom4([4]byte{127, 0, 0, byte(r.IntN(3))})
	default:
		return false
	}
	return true
}

// json returns a random value of the sort that [parse] returns.
func (r random) json(depth int) any {
	switch n := r.IntN(4 + min(depth, 1)*2); n {
	case 0:
		return pick(r, []any{nil, nil, true, false})
	case 1, 2:
		return json.Number(pick(r, literals))
	case 3:
		return pick(r, texts)
	case 4:
		array := make([]any, r.IntN(4))
		for i := range array {
			array[i] = r.json(depth - 1)
		}
		return array
	}
	object := map[string]any{}
	for range r.IntN(4) * pick(r, []int{1, 1, 1, 12}) {
		object[pick(r, texts)] = r.json(depth - 1)
	}
	return object
}

// write appends a value's JSON, with random spacing, escapes and order. It changes
// about one part in odds, or none if that is 0.
func (r random) write(out []byte, value any, odds int) []byte {
	changes := func() bool { return odds > 0 && r.oneIn(odds) }
	if changes() {
		value = r.json(2)
	}
	space := pick(r, []string{"", "", "", "", "", " ", "\r\n\t"})
	var parts []string
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			parts = append(parts, string(r.write(nil, element, odds)))
		}
		return fmt.Appendf(out, "[%s%s]", space, strings.Join(parts, space+","))
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			names := []string{name}
			if changes() {
				other := pick(r, []string{strings.ToUpper(name), strings.ToLower(name), "0" + name, pick(r, texts)})
				names = pick(r, [][]string{nil, {other}, {other}, {name, other}})
			}
			for _, written := range names {
				parts = append(parts, fmt.Sprintf("%s%s:%s", r.write(nil, written, 0), space, r.write(nil, v[name], odds)))
			}
		}
		r.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		return fmt.Appendf(out, "{%s%s}", strings.Join(parts, ","+space), space)
	}
	text, _ := json.Marshal(value)
	if _, ok := value.(string); ok && r.oneIn(8) {
		text = []byte(strings.NewReplacer("😀", `\ud83d\uDE00`, "é", `\u00e9`, "/", `\/`, "T", `\u0054`, "i", `\u0069`).Replace(string(text)))
	}
	return append(append(out, space...), text...)
}
