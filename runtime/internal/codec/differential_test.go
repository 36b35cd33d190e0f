package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// These tests hold the codec to encoding/json, and to the released fingerprint. It
// may differ from them only by refusing, and only for these reasons.
var (
	refusedValues = []string{"as a nil pointer", "use a pointer", "inside a interface {} would not arrive", "would arrive in the field", "two members"}
	refusedTexts  = []string{"two members", "surrogate", "not valid UTF-8", "nested more than", "longer than"}
)

func isOneOf(err error, reasons []string) bool {
	return err != nil && slices.ContainsFunc(reasons, func(reason string) bool { return strings.Contains(err.Error(), reason) })
}

// A tally counts how cases ended, which shows that the test reaches each ending.
type tally struct{ encoded, decoded, bothFailed, refused int }

func TestAgreesWithEncodingJSON(t *testing.T) {
	const cases = 5000
	var n tally
	for seed := range uint64(cases) {
		n.compare(t, seed, seed, nil)
	}
	if n.encoded < cases*8/10 || n.decoded < 2*cases || n.bothFailed < cases/5 || n.refused == 0 || n.refused > cases/5 {
		t.Errorf("of %d types, with 4 texts each: %+v", cases, n)
	}
}

// FuzzAgreesWithEncodingJSON also tries a text of the fuzzer's own on each type.
func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for i, text := range []string{`{"b":[1.0,-0e+3,null],"a":{"\ud83d\ude00\n":true}}`, `"\ud800"`, `{"a":1,"a":2}`, `[01]`, `[1,]`, `[[ ],["]\"",{}]]`, "\"\t\"", "1\x00"} {
		f.Add(uint16(i), uint64(i), []byte(text))
	}
	// Types are never freed, so there are only so many of them.
	f.Fuzz(func(t *testing.T, typeSeed uint16, seed uint64, text []byte) {
		new(tally).compare(t, uint64(typeSeed), seed, text)
	})
}

func (n *tally) compare(t *testing.T, typeSeed, seed uint64, extra []byte) {
	typ := random{rand.New(rand.NewPCG(typeSeed, 0))}.typ(3)
	r := random{rand.New(rand.NewPCG(seed, 1))}
	args := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "V", Type: typ, Tag: `json:"v"`}}))
	r.fill(args.Elem().Field(0), 6)
	fail := func(format string, details ...any) {
		t.Helper()
		t.Fatalf("seeds %d and %d, type %v:\n%s", typeSeed, seed, typ, fmt.Sprintf(format, details...))
	}

	texts := [][]byte{r.write(nil, r.json(3), 0)}
	if text := n.compareEncoding(args.Elem().Field(0), fail); text != nil {
		changed := r.write(nil, parse(text), 6)
		if r.oneIn(5) {
			changed[r.IntN(len(changed))] = pick(r, []byte("\"\\,:[]{}0e \xff"))
		}
		texts = [][]byte{text, r.write(nil, parse(text), 0), r.write(nil, parse(text), 20), changed}
	}
	if extra != nil {
		texts = append(texts, extra)
	}
	for _, text := range texts {
		if compareScanning(text, fail) {
			n.compareDecoding(text, args.Type().Elem(), r.oneIn(4), fail)
		} else if Decode(text, reflect.New(typ).Elem()) == nil {
			fail("%s was decoded, and has no fingerprint", text)
		}
	}
}

// compareEncoding returns the value's JSON, if it has any.
func (n *tally) compareEncoding(v reflect.Value, fail func(string, ...any)) []byte {
	got, err := Encode(v)
	want, wantErr := json.Marshal(v.Addr().Interface())
	switch {
	case wantErr != nil && err != nil:
		return nil
	case wantErr != nil:
		fail("encoded as %s; encoding/json says %v", got, wantErr)
	case isOneOf(err, refusedValues):
		n.refused++
		return want
	case err != nil:
		fail("%v; encoding/json writes %s", err, want)
	}
	var escaped bytes.Buffer
	if json.HTMLEscape(&escaped, got); !bytes.Equal(escaped.Bytes(), want) {
		fail("encoded as\n%s, want\n%s", got, want)
	}
	n.encoded++
	return got
}

// compareScanning reports whether a text is one that the codec reads.
func compareScanning(text []byte, fail func(string, ...any)) bool {
	got, err := Fingerprint(text)
	plain := bytes.TrimPrefix(text, []byte("\uFEFF"))
	switch valid := json.Valid(plain) && utf8.Valid(plain); {
	case err == nil && !valid:
		fail("%q is invalid, and was accepted", text)
	case err == nil && got != referenceFingerprint(parse(plain)):
		fail("the fingerprint of %s has changed", text)
	case err != nil && valid && !isOneOf(err, refusedTexts):
		fail("%s is valid: %v", text, err)
	}
	return err == nil
}

func (n *tally) compareDecoding(text []byte, argsType reflect.Type, rejectUnknown bool, fail func(string, ...any)) {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	got, want := reflect.New(argsType), reflect.New(argsType)
	body := fmt.Appendf(nil, `{"v":%s}`, text)
	fingerprint, err := DecodeArgs(body, got.Interface(), rejectUnknown, nil)

	decoder := json.NewDecoder(bytes.NewReader(body))
	if decoder.UseNumber(); rejectUnknown {
		decoder.DisallowUnknownFields()
	}
	wantErr := decoder.Decode(want.Interface())
	switch {
	case err != nil && wantErr != nil:
		n.bothFailed++
		return
	case isOneOf(err, []string{"two members"}) && hasLookalikes(parse(text)), isOneOf(err, []string{"nested more than"}):
		n.refused++
		return
	case err != nil || wantErr != nil:
		fail("%s: got the error %v, want %v", text, err, wantErr)
	}
	n.decoded++
	narrowNumbers(want.Elem(), planOf(argsType)) // TestNumbersInsideAny covers this
	if !reflect.DeepEqual(got.Interface(), want.Interface()) {
		fail("%s was decoded as\n%#v, want\n%#v", text, got.Elem(), want.Elem())
	}
	counted := map[string]any{}
	if !isZero(want.Elem().Field(0)) {
		counted["v"] = parse(text)
	}
	if fingerprint != referenceArgsFingerprint(counted) {
		fail("the fingerprint of the argument %s has changed", text)
	}
	result := reflect.New(argsType.Field(0).Type)
	err = DecodeResults(fmt.Appendf(nil, `{"result":%s}`, text), []any{result.Interface()})
	if err != nil || !reflect.DeepEqual(result.Elem().Interface(), want.Elem().Field(0).Interface()) {
		fail("as a result, %s was decoded as %#v, %v", text, result.Elem(), err)
	}
}

// hasLookalikes reports whether some object has two names that could mean the same
// field or key.
func hasLookalikes(value any) bool {
	switch v := value.(type) {
	case []any:
		return slices.ContainsFunc(v, hasLookalikes)
	case map[string]any:
		bare := func(name string) string { return strings.TrimLeft(strings.TrimPrefix(name, "L<"), "+-0") }
		for name, member := range v {
			for other := range v {
				if other != name && strings.EqualFold(bare(name), bare(other)) {
					return true
				}
			}
			if hasLookalikes(member) {
				return true
			}
		}
	}
	return false
}
