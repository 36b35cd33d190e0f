package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"
)

// Ledgers hold fingerprints, so a change here breaks stored data. The value was
// worked out from the comment that describes the format, not by this code.
func TestFingerprintsNeverChange(t *testing.T) {
	var args struct {
		A string `json:"a"`
		B any    `json:"b"`
		C int    `json:"c"`
	}
	fingerprint, err := DecodeArgs([]byte(`{"c":0,"b":[1.0,null,{"y":true,"x":false}], "a":"\u0078"}`), &args, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprintf("%x", fingerprint), "a096eadefde818a9578c612c2feca0e1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

type one[T any] struct {
	V T `json:"v"`
}

func cross[T any](value T) (T, error) {
	var arrived one[T]
	body, err := EncodeArgs(&one[T]{value})
	if err == nil {
		_, err = DecodeArgs(body, &arrived, false, nil)
	}
	return arrived.V, err
}

func refusal[T any](value T) error {
	_, err := cross(value)
	return err
}

type rawText string

func (r rawText) MarshalText() ([]byte, error) { return []byte(r), nil }

type hidden struct{ Text string }

func TestValuesThatJSONWouldAlterAreRefused(t *testing.T) {
	type inner struct{ Names []string }
	type list struct{ Next *list }
	cycle := new(list)
	cycle.Next = cycle
	for _, c := range []struct {
		err  error
		want string
	}{
		{refusal("\xff"), "parameter v: the text is not valid UTF-8"},
		{refusal(struct{ In *inner }{&inner{[]string{"", "\xff"}}}), "field In.Names: the text"},
		{refusal(map[string]int{"\xff": 1}), "UTF-8"},
		{refusal(struct{ hidden }{hidden{"\xff"}}), "UTF-8"},
		{refusal([]rawText{"\xff"}), "UTF-8"},
		{refusal(json.RawMessage("\"\xff\"")), "UTF-8"},
		{refusal(new([]int)), "pointer to a nil []int"},
		{refusal(map[string]big.Int{"a": *big.NewInt(1)}), "use a pointer"},
		{refusal(math.Inf(1)), "unsupported value"},
		{refusal(cycle), "cycle"},
		{refusal(time.Unix(0, 0).In(time.FixedZone("LMT", 3208))), "use UTC"},
		{refusal(new(big.Float).SetInt(new(big.Int).Exp(big.NewInt(3), big.NewInt(99), nil))), "64 bits"},
		{refusal[any](errors.New("x")), "would not arrive"},
		{refusal([]error{&net.OpError{}}), "would not arrive"},
		{refusal(new(big.Int).Lsh(big.NewInt(1), 40_000)), "longer than 10000"},
	} {
		if !strings.Contains(fmt.Sprint(c.err), c.want) {
			t.Errorf("got %v, want %q", c.err, c.want)
		}
	}
	if err := refusal(struct {
		Skipped string `json:"-"`
		private string
		Sent    int
	}{"\xff", "\xff", 1}); err != nil {
		t.Errorf("fields that do not cross were checked: %v", err)
	}
}

func TestNumbersInsideAny(t *testing.T) {
	for sent, want := range map[any]any{
		5: 5.0, 0.1: 0.1, 1e300: 1e300, int64(1<<53 - 1): float64(1<<53 - 1), json.Number("1.50"): 1.5,
		int64(1<<53 + 1):                       json.Number("9007199254740993"),
		uint64(math.MaxUint64):                 json.Number("18446744073709551615"),
		json.Number("0.100000000000000000001"): json.Number("0.100000000000000000001"),
		json.Number("1e999"):                   json.Number("1e999"),
		json.Number("1e-999"):                  json.Number("1e-999"),
	} {
		type holder struct{ Any any }
		got, err := cross(map[string]holder{"k": {[]any{sent}}})
		if err != nil || got["k"].Any.([]any)[0] != want {
			t.Errorf("%#v arrived as %#v, %v; want %#v", sent, got, err, want)
		}
	}
}

func TestOnlyWhatIsZeroIsLeftOut(t *testing.T) {
	if body, err := EncodeArgs(&one[[]int]{}); string(body) != "{}" || err != nil {
		t.Errorf("got %s, %v", body, err)
	}
	if got, err := cross(math.Copysign(0, -1)); !math.Signbit(got) || err != nil {
		t.Errorf("-0 arrived as %v, %v", got, err)
	}
	if got, err := cross([]int{}); got == nil || err != nil {
		t.Errorf("an empty slice arrived as %#v, %v", got, err)
	}
	if got, err := cross(new(0)); got == nil || err != nil {
		t.Errorf("a pointer to 0 arrived as %v, %v", got, err)
	}
}

func TestKeyAt(t *testing.T) {
	type Base struct{ ID uint8 }
	type order struct {
		*Base
		Ref  *string
		Addr netip.Addr
		N    int64
	}
	full := &one[*order]{&order{&Base{7}, new("r"), netip.MustParseAddr("127.0.0.1"), -3}}
	for path, want := range map[string]string{"v.ID": "7", "v.Base.ID": "7", "v.Ref": "r", "v.Addr": "127.0.0.1", "v.N": "-3"} {
		if got, err := KeyAt(full, path); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
		}
		for _, empty := range []*order{nil, {}} {
			if _, err := KeyAt(&one[*order]{empty}, path); !strings.Contains(fmt.Sprint(err), "is empty") {
				t.Errorf("%s of %v: got %v", path, empty, err)
			}
		}
	}
}

func TestPlainPrefixStopsAtEachEscape(t *testing.T) {
	for _, filler := range []string{" ", "#", "]", "\x7f", "\xa2", "\xff"} {
		for at := range 20 {
			for c := range byte(255) {
				text, want := []byte(strings.Repeat(filler, 20)), 20
				if text[at] = c; c < ' ' || c == '"' || c == '\\' {
					want = at
				}
				if got, _ := plainPrefix(text); got != want {
					t.Fatalf("%q: got %d, want %d", text, got, want)
				}
			}
		}
	}
}
