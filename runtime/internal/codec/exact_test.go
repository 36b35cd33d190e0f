package codec

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func wantExact[T any](t *testing.T, sent T) {
	t.Helper()
	if got, err := cross(sent); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("%#v arrived as %#v, %v", sent, got, err)
	}
}

func decodeAs[T any](text string) error {
	_, err := DecodeArgs([]byte(`{"v":`+text+`}`), new(one[T]), false, nil)
	return err
}

func TestRawMessageIsNotRewritten(t *testing.T) {
	raw := json.RawMessage(`{"b":"/a?b=1&c=<2>\u0026` + "\u2028" + `","a":1.0}`)
	wantExact(t, raw)
	wantExact(t, map[string][]json.RawMessage{"k": {raw, []byte("null")}})
	wantExact(t, struct{ Ab, AB json.RawMessage }{[]byte(`"<"`), []byte(`"&"`)})
}

// optional is null when it is not valid.
type optional struct{ sql.NullInt64 }

func (o optional) MarshalJSON() ([]byte, error) {
	if !o.Valid {
		return []byte("null"), nil
	}
	return json.Marshal(o.Int64)
}

func (o *optional) UnmarshalJSON(text []byte) error {
	o.Valid = string(text) != "null"
	return json.Unmarshal(text, &o.Int64)
}

func TestAPointerToNullIsRefused(t *testing.T) {
	type patch struct {
		Limit *optional `json:",omitempty"`
	}
	wantError(t, refusal(patch{new(optional)}), "field Limit: a pointer to a codec.optional that marshals as null")
	wantError(t, refusal(new(json.RawMessage("null"))), "marshals as null")
	wantExact(t, patch{&optional{sql.NullInt64{Valid: true}}})
	if got, err := cross[any]([]any{new(optional)}); err != nil || got.([]any)[0] != nil {
		t.Errorf("inside any it arrived as %v, %v", got, err)
	}
}

func TestAFieldThatIsNotSentIsNotChecked(t *testing.T) {
	if got, err := cross(shadowed{Base: Base{Note: "\xff"}, Note: "sent"}); err != nil || got.Note != "sent" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTwoMembersForOneFieldAreRefused(t *testing.T) {
	type order struct{ Amount int }
	type lookalikes struct{ Amount, AMOUNT int }
	for _, err := range []error{
		decodeAs[order](`{"amount":1,"Amount":900}`),
		decodeAs[order](`{"Amount":900,"amount":1}`),
		decodeAs[order](`{"Amount":900,"Amount":1}`),
		decodeAs[order](`{"other":1,"other":2}`),
		decodeAs[map[string][]*order](`{"k":[{"AMOUNT":null,"amount":1}]}`),
		decodeAs[lookalikes](`{"Amount":1,"amount":2}`),
		decodeAs[map[int]bool](`{"1":true,"01":false}`),
		decodeAs[map[level]bool](`{"L<1":true,"1":false}`),
		decodeAs[int](`1,"v":2`),
		DecodeResults([]byte(`{"result":{"Amount":1,"amount":2}}`), []any{new(order)}),
	} {
		wantError(t, err, "two members")
	}
	wantExact(t, lookalikes{1, 2})
}

// reason is an enum as some libraries have them: it has no UnmarshalJSON.
type reason string

func (r reason) MarshalJSON() ([]byte, error) {
	if r == "" || r == "null" {
		return []byte("null"), nil
	}
	return json.Marshal(string(r))
}

type color int

func (c color) MarshalText() ([]byte, error) { return fmt.Append(nil, int(c)+1), nil }

type embedsTime struct{ *time.Time }

// The generator refuses these types unless a directive vouches for them.
func TestVouchedTypesCrossOrFail(t *testing.T) {
	type options struct {
		Reason   reason
		Nullable map[bool]string
		Done     chan int
		Hook     func()
		Body     io.Reader
		Lock     *sync.Mutex
	}
	wantExact(t, []options{{}, {Reason: "stop", Lock: new(sync.Mutex)}})
	locked := new(sync.Mutex)
	locked.Lock()
	for want, err := range map[string]error{
		"field Reason: this codec.reason would not arrive as it is, because the type has MarshalJSON but no UnmarshalJSON": refusal(options{Reason: "null"}),

		"has MarshalText but no UnmarshalText":      refusal(map[color]int{1: 1}),
		"field Done: JSON cannot hold a chan int":   refusal(options{Done: make(chan int)}),
		"field Hook: JSON cannot hold a func()":     refusal(options{Hook: func() {}}),
		"field Body: a *strings.Reader inside":      refusal(options{Body: strings.NewReader("")}),
		"field Lock: a sync.Mutex has no field":     refusal(options{Lock: locked}),
		"field Nullable: JSON cannot hold this map": refusal(options{Nullable: map[bool]string{true: "x"}}),
		"JSON cannot hold a complex128":             refusal(1i),
		"which embeds a nil pointer":                refusal(embedsTime{new(time.Now())}),
		"which JSON cannot allocate":                refusal(struct{ *hidden }{&hidden{"x"}}),
	} {
		wantError(t, err, want)
	}
}

func TestNestingHasALimit(t *testing.T) {
	type nested []nested
	type loop *loop
	nest := func(depth int) (n nested) {
		for range depth {
			n = nested{n}
		}
		return n
	}
	wantExact(t, nest(MaxDepth-1))
	wantError(t, refusal(nest(MaxDepth)), "nested more than")
	wantError(t, decodeAs[nested](strings.Repeat("[", MaxDepth)+strings.Repeat("]", MaxDepth)), "nested more than")
	wantError(t, decodeAs[loop]("1"), "cannot hold")
	self := new(any)
	*self = self
	wantError(t, refusal(self), "cycle")
}

func TestUnknownMembersAtAnyDepth(t *testing.T) {
	type lookalikes struct {
		A, Ab, AB int
		In        *Base
	}
	for _, text := range []string{`{"w":1}`, `{"v":{"k":[{"x":1}]}}`, `{"v":{"k":[{"In":{"x":1}}]}}`} {
		_, err := DecodeArgs([]byte(text), new(one[map[string][]lookalikes]), true, nil)
		if err == nil || !IsUnknownMember(err) {
			t.Errorf("%s: got %v", text, err)
		}
	}
	if _, err := DecodeArgs([]byte(`{"v":[{"children":[{"x":1}]}]}`), new(one[[]tree]), true, nil); err == nil || !IsUnknownMember(err) {
		t.Errorf("got %v", err)
	}
}

// A purse is a [Budget].
type purse struct{ spent, limit int }

var errBroke = errors.New("broke")

func (p *purse) Charge(n int) error {
	if p.spent += n; p.spent > p.limit {
		return errBroke
	}
	return nil
}

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestDecodingIsChargedForWhatItTakes(t *testing.T) {
	type line [128]int64 // wide enough to outweigh the garbage of hashing in a build without inlining
	type wide struct{ Line line }
	const n = 20_000
	objects := "[" + strings.Repeat("{},", n) + "{}]"
	var entries strings.Builder
	for i := range n {
		fmt.Fprintf(&entries, `"%d":[],`, i)
	}
	for _, c := range []struct {
		args any
		text string
	}{
		{new(one[[]wide]), objects},
		{new(one[[]*wide]), objects},
		{new(one[[][]wide]), "[[{}]," + objects + "]"},
		{new(one[any]), strings.ReplaceAll(objects, "{}", `{"a":1}`)},
		{new(one[map[string]line]), "{" + entries.String() + `"":[]}`},
		{new(one[struct{ Ab, AB []wide }]), `{"AB":` + objects + "}"},
	} {
		body, budget := []byte(`{"v":`+c.text+`}`), purse{limit: 1 << 30}
		var err error
		took := allocated(func() { _, err = DecodeArgs(body, c.args, false, &budget) })
		if err != nil || took > 3*budget.spent/2 || budget.spent > 2*took {
			t.Errorf("%T took %d bytes, and was charged %d (%v)", c.args, took, budget.spent, err)
		}
		fresh := reflect.New(reflect.TypeOf(c.args).Elem()).Interface()
		took = allocated(func() { _, err = DecodeArgs(body, fresh, false, &purse{limit: 100 << 10}) })
		if !errors.Is(err, errBroke) || took > 1<<20 {
			t.Errorf("with a small budget, %T took %d bytes (%v)", c.args, took, err)
		}
	}
	var args one[[]wide]
	took := allocated(func() { _, _ = DecodeArgs([]byte(`{"v":`+objects+`}`), &args, false, nil) })
	if needed := (n + 1) * len(line{}) * 8; len(args.V) != n+1 || took > needed*3/2 {
		t.Errorf("%d elements need %d bytes, and took %d", len(args.V), needed, took)
	}
}
