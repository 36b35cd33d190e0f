package sendertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/big"
	"reflect"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/testkit/probe"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// awkward are texts that a header or a path might alter, or take for one another.
var awkward = []string{
	"a", "A", " a", "a ", `"a"`, `a\`, "a%20b", "a b", "a+b", "a/b", "..", "a,b", `%"a"`, "\u00e9", "e\u0301", "日本", "a\r\nX: y", "\x00", "\xff", "\xfe",
	strings.Repeat("\u00e9", 127) + "x",
}

func valuesArrive(r *rig) {
	c := r.start()
	sent := probe.Values{
		Text: "<é>\u2028\x00\"\\\ufffd😀", Bytes: []byte{0, 255}, Time: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), Duration: 1<<60 + 1,
		Big: new(big.Int).Lsh(big.NewInt(3), 200), Int: math.MaxInt64, Float: 0.1, ByNumber: map[int]string{-1: "x"}, Empty: []int{},
		Any:  map[string]any{"small": 1.5, "list": []any{2.0, "x", nil}, "big": json.Number("9007199254740993")},
		Next: &probe.Values{Next: &probe.Values{Text: "deep"}},
	}
	got, _, err := c.Echo(r.Context(), sent, 0)
	if err != nil || !reflect.DeepEqual(got, sent) {
		r.Errorf("got %+v, %v\nsent %+v", got, err, sent)
	}
	for _, altered := range []probe.Values{{Text: "\xff"}, {Any: []string{"\xff"}}, {Float: math.NaN()}} {
		_, _, err := c.Echo(r.Context(), altered, 0)
		WantClass(r, err, do.ErrNotRun)
	}
	r.wantRuns(1)
}

func errorsKeepIdentity(r *rig) {
	errs := []error{
		probe.ErrDeclined,
		fmt.Errorf("card 7: %w", errors.Join(probe.ErrDeclined, fs.ErrNotExist)),
		fmt.Errorf("wrapped: %w", &probe.LimitError{Limit: 1<<53 + 1, Err: probe.CodeError(7)}),
		errors.New("plain"),
	}
	r.impl.Do = func(_ context.Context, n int) (int, error) { return 1, errs[n] }
	c := r.start()
	for range 2 { // the second time from the ledger
		got := make([]error, len(errs))
		for n := range errs {
			got[n] = Err(c.Stored(r.key(fmt.Sprint(n)), n))
			if WantClass(r, got[n], nil); got[n].Error() != errs[n].Error() {
				r.Errorf("got the text %q, want %q", got[n], errs[n])
			}
		}
		WantClass(r, got[0], nil, probe.ErrDeclined)
		WantClass(r, got[1], nil, probe.ErrDeclined, fs.ErrNotExist)
		WantClass(r, got[2], nil, probe.CodeError(7))
		if limit, ok := errors.AsType[*probe.LimitError](got[2]); !ok || limit.Error() != "over 9007199254740993: code 7" {
			r.Errorf("got %#v, want the LimitError with its fields", limit)
		}
		if errors.Is(got[3], probe.ErrDeclined) {
			r.Error("an undeclared error matches a sentinel")
		}
	}
	r.wantRuns(len(errs))
}

func keysArrive(r *rig) {
	r.impl.Do = func(ctx context.Context, n int) (int, error) {
		if key := do.Key(ctx); key != awkward[n] {
			return 0, fmt.Errorf("the key %q arrived as %q", awkward[n], key)
		}
		return n, nil
	}
	c := r.start()
	for n, key := range awkward {
		Want(r, n)(c.Once(r.key(key), n))
	}
}

func objectNamesArrive(r *rig) {
	opened := make(chan string, 1)
	r.dispatcher = probe.NewCounterObjects(func(_ context.Context, name string) (probe.Counter, error) {
		opened <- name
		return new(probe.Count), nil
	}, ledger.NewMemory())
	counters := probe.NewCounterNamespace(r.dial())
	for _, name := range awkward {
		n, err := counters.GetByName(name).Bump(r.key("one key for all"))
		if n != 1 || err != nil {
			r.Fatalf("%q: got %d, %v; want a new object", name, n, err)
		}
		if got := <-opened; got != name {
			r.Errorf("the name %q arrived as %q", name, got)
		}
	}
}

func limits(r *rig) {
	r.server = []do.ServerOption{do.MaxRequestBytes(2000), do.MaxReplyBytes(8000), do.MaxStoredBytes(1000)}
	r.transport = []do.TransportOption{do.MaxRequestBytes(3000), do.MaxReplyBytes(4000)}
	c := r.start()
	echo := func(ctx context.Context, text, padding int) error {
		_, _, err := c.Echo(ctx, probe.Values{Text: strings.Repeat("x", text)}, padding)
		return err
	}
	for _, c := range []struct {
		text, padding int
		class         error
		code          string
		attempts      int
	}{
		{text: 3500, class: do.ErrNotRun},
		{text: 2500, class: do.ErrNotRun, code: "bad_request", attempts: 1},
		{padding: 4500, class: do.ErrOutcomeUnknown, attempts: 1},
		{padding: 9000, class: do.ErrOutcomeUnknown, code: "outcome_unknown", attempts: 1},
	} {
		err := echo(r.Context(), c.text, c.padding)
		WantClass(r, err, c.class)
		WantFailure(r, err, c.code, c.attempts)
	}
	r.wantRuns(2)

	if err := echo(r.key("large"), 0, 1500); err != nil {
		r.Errorf("a result too large to store was not delivered: %v", err)
	}
	WantClass(r, echo(r.key("large"), 0, 1500), do.ErrOutcomeUnknown, do.ErrReplayed)
	r.wantRuns(3)
}
