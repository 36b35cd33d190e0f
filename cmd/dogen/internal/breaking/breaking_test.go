package breaking_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/cmd/dogen/internal/breaking"
	"github.com/dogen/dogen/internal/gen/shape"
)

// edit matches «old|new».
var edit = regexp.MustCompile(`«([^|»]*)\|([^»]*)»`)

func changeOf(source string) change {
	return change{edit.ReplaceAllString(source, "$1"), edit.ReplaceAllString(source, "$2")}
}

func service(directives, method string) string {
	return "//do:retry\ntype S§ interface {\n" + directives + "\n" + method + "\n}\n"
}

func withArgument(directives, fields string) string {
	return service(directives, "Pay(Ctx, in T§) (err error)") + "type T§ struct {\nID string\n" + fields + "\n}"
}

func withResult(fields string) string {
	return service(stores, "Pay(Ctx) (out []T§, err error)") + "type T§ struct {\nID string\n" + fields + "\n}"
}

func withError(name, declaration string) string {
	return "//do:errors " + name + "\n" + service(stores, "Pay(Ctx) error") + declaration
}

const (
	stores  = "//do:retry replay=result"
	rejects = "//do:retry unknown=reject"
	pay     = "Pay(Ctx, id, ref string) (total int, err error)"
	asError = "\nfunc (*e§) Error() string { return \"failed\" }"
	money   = "\ntype M§ struct{ Cents int; Currency string }"
	isZero  = "\nfunc (m *M§) IsZero() bool { return m.Cents >= 0 }"
	asText  = "\nfunc (c «C|D»§) MarshalText() ([]byte, error) { return []byte(c), nil }\nfunc (c *«C|D»§) UnmarshalText(b []byte) error { *c = «C|D»§(b); return nil }"
)

// cases holds the rules that each change breaks. A warning's ends in a question mark.
var cases = []struct{ name, rules, source string }{
	{"a Go type is renamed", "", service("", "Pay(Ctx, in «T|U»§) error") + "type «T|U»§ struct{ Next *«T|U»§; N int }"},
	{"a type with a marshaler is renamed", "", service("", "Pay(Ctx, in «C|D»§) error") + "type «C|D»§ string" + asText},
	{"an integer gets a name", "", withArgument("", "N «int64|N§»") + "\ntype N§ int64"},
	{"an integer becomes a duration", "", withArgument("", "N «int64|time.Duration»")},
	{"a duration gets a name", "", withResult("N «time.Duration|N§»") + "\ntype N§ time.Duration"},
	{"a field keeps its tag", "", withArgument("", `«Cents|Cents_x» int 'json:"cents"'`)},
	{"fields move into an embedded struct", "", withArgument("", "«A, B int|E§»") + "\ntype E§ struct{ B, A int }"},
	{"an interface keeps its name on the wire", "", "//do:name shop.S§\ntype S§«|_x» interface{ Pay(Ctx) error }"},
	{"a new method", "", service("", pay+"«|\nRefund(Ctx) error»")},
	{"a new parameter", "", service(stores, "Pay(Ctx, «|note string, »n int) error")},
	{"parameters change places", "", service(stores, "Pay(Ctx, «a, b|b, a» int) error")},
	{"a new result", "", service(stores, "Pay(Ctx) (total«|, fee» int, err error)")},
	{"a result is renamed", "", service(stores, "Pay(Ctx) (total«|_x» int, err error)")},
	{"a new field of a result", "", withResult("«|Note string»")},
	{"a new error", "", withError("e§«| f§»", `var e§, f§ = errors.New("e"), errors.New("f")`)},
	{"retry counts", "", service("//do:retry «maxRetries=1|maxRetries=9 timeout=30s»", pay)},
	{"replay=result is added", "", service("«|"+stores+"»", pay)},
	{"unknown=reject is added", "", withArgument("«|"+rejects+"»", "")},
	{"a new omitzero field under unknown=reject", "", withArgument(rejects, `«|Currency string 'json:",omitzero"'»`)},
	{"omitempty becomes omitzero", "", withArgument("", `N int 'json:",«omitempty|omitzero»"'`)},
	{"IsZero is added without omitzero", "", withArgument("", `M *M§ 'json:",omitempty"'`) + money + "«|" + isZero + "»"},
	{"an argument widens", "", withArgument("", "N «uint32|int64»")},
	{"the key's field keeps its tag", "", withArgument("//do:key in.«Ref|Ref_x»", `«Ref|Ref_x» string 'json:"ref"'`)},

	{"service gone", "service-gone", "«" + service("", pay) + "|»"},
	{"service renamed", "service-renamed", "//do:retry\ntype S§«|_x» interface{ Pay(Ctx) error }"},
	{"object added", "object-changed", "«|//do:object\n»" + service("", pay)},
	{"object removed", "object-changed", "«//do:object\n|»" + service("", pay)},
	{"method gone", "method-gone", service("", pay+"«\nRefund(Ctx) error|»")},
	{"method renamed", "method-renamed", service("", "Pay«|_x»(Ctx) error")},
	{"parameter gone", "parameter-gone", service("", "Pay(Ctx, a«, b|» int) error")},
	{"parameter renamed", "parameter-renamed", service("", "Pay(Ctx, a«|_x» int) error")},
	{"result shifted", "result-shifted", service(stores, "Pay(Ctx) («|fee, »total int, err error)")},
	{"result shifted and renamed", "result-shifted", service(stores, "Pay(Ctx) («total|fee, total_x» int, err error)")},
	{"result gone", "result-gone", service(stores, "Pay(Ctx) (total«, feeNeeded|» int, err error)")},
	{"error renamed", "error-gone", withError("e§«|_x»", `var e§«|_x» = errors.New("e")`)},
	{"error becomes a type", "error-changed", withError("e§", `«var e§ = errors.New("e")|type e§ struct{ N int }`+asError+"»")},
	{"field of an error renamed", "member-renamed", withError("e§", "type e§ struct{ N«|_x» int }"+asError)},
	{"cause of an error renamed", "member-renamed", withError("e§", `type e§ struct{ N int; Err«|_x» error 'json:"err"' }`+asError)},
	{"deep member renamed", "member-renamed", withArgument(stores, "Lines map[string][]*struct{ Cents«|_x» int }")},
	{"member of a result renamed", "member-renamed", withResult(`Cents int 'json:"«cents|amount»"'`)},
	{"member gone", "member-gone", withArgument("", "«CentsNeeded int|»")},
	{"member of a result gone", "member-gone", withResult("«CentsNeeded int|»")},
	{"type changed", "type-changed", withArgument("", "N «int|string»")},
	{"pointer added", "type-changed", withArgument("", "N «|*»int")},
	{"array shortened", "type-changed", withResult("N [«3|2»]int")},
	{"float narrowed", "type-narrowed", withResult("N float«64|32»")},
	{"float argument narrowed", "type-narrowed", withArgument("", "N float«64|32»")},
	{"float argument widened", "type-widened", withArgument("", "N float«32|64»")},
	{"option string added", "type-changed", withResult(`N int «|'json:",string"'»`)},
	{"argument narrowed", "type-narrowed", withArgument("", "N «int64|uint64»")},
	{"duration narrowed", "type-narrowed", withResult("N «time.Duration|int32»")},
	{"map key narrowed", "type-narrowed", withResult("N map[«int64|int8»]bool")},
	{"result widened", "type-widened", withResult("N «int32|int64»")},
	{"new field", "member-added", withArgument(stores, "«|Currency string»")},
	{"new field under unknown=reject", "member-added", withArgument("//do:retryable\n"+rejects, "«|Currency string»")},
	{"new field behind a pointer", "member-added", withArgument(stores, "*E§") + "\ntype E§ struct{ A int«|; B int» }"},
	{"new field behind a renamed pointer", "member-added", withArgument(rejects, "*«E|F»§") + "\ntype «E|F»§ struct{ A int«|; B int» }"},
	{"new field between two pointers", "member-added", withArgument(stores, "*E§") + "\ntype E§ struct{ *F§«|; B int» }\ntype F§ struct{ A int }"},
	{"new field in another case", "member-added", withResult("«|Id string»")},
	{"new field that is dropped", "member-dropped?", withArgument("", `«|CurrencyNeeded string 'json:",omitzero"'»`)},
	{"omitzero added", "fingerprint-changed", withArgument("", `N int «|'json:",omitzero"'»`)},
	{"IsZero added", "fingerprint-changed", withArgument("", `M M§ 'json:",omitzero"'`) + money + "«|" + isZero + "»"},
	{"IsZero removed behind a pointer", "fingerprint-changed", withArgument("", `M *M§ 'json:",omitzero"'`) + money + "«" + isZero + "|»"},
	{"key added", "key-changed", service("«|//do:key id»", pay)},
	{"key removed", "key-changed", service("«//do:key id|"+stores+"»", pay)},
	{"key moved", "key-changed", service("//do:key «id|ref»", pay)},
	{"becomes retryable", "retryable-changed", service("«|//do:retryable»", pay)},
	{"no longer retryable", "retryable-changed", service("«//do:retryable|»", pay)},
	{"replay=result removed", "replay-changed", service("«"+stores+"|»", pay)},
	{"retryable loses replay=result", "replay-changed", service("//do:retryable\n«"+stores+"|»", pay)},
	{"retryable gains replay=result", "replay-changed", service("//do:retryable\n«|"+stores+"»", pay)},
}

// TestCases checks what is reported of each change. Real calls must show harm to
// every party that a finding names, and to nobody if there is no finding.
func TestCases(t *testing.T) {
	t.Parallel()
	var changes []change
	for _, c := range cases {
		changes = append(changes, changeOf(c.source))
	}
	for i, v := range judge(t, changes) {
		t.Run(cases[i].name, func(t *testing.T) {
			var rules []string
			for _, f := range v.findings {
				if rules = append(rules, f.Rule); f.Warning {
					rules[len(rules)-1] += "?"
				}
				for _, party := range f.Harms {
					if v.harmed[party] == "" {
						t.Errorf("%s: no harm came to %s, only %v", f.Change, party, v.harmed)
					}
				}
			}
			if !slices.Equal(rules, strings.Fields(cases[i].rules)) {
				t.Errorf("found %+v, want %q", v.findings, cases[i].rules)
			}
			if len(rules) == 0 && len(v.harmed) > 0 {
				t.Errorf("nothing is reported, but: %v", v.harmed)
			}
		})
	}
}

// Not every Go can compile a struct that holds other members, so this makes no calls.
func TestOtherMembers(t *testing.T) {
	version := func(rest *shape.Type) breaking.Version {
		method := shape.Method{Name: "Get", Results: []shape.Value{{Type: &shape.Type{Kind: shape.Struct, Rest: rest}}}}
		return breaking.Version{API: &shape.API{Services: []shape.Service{{Name: "shop.S", Methods: []shape.Method{method}}}}}
	}
	for rule, rest := range map[string]*shape.Type{"member-gone": nil, "type-changed": {Kind: shape.Bool}} {
		findings, err := breaking.Compare(version(&shape.Type{Kind: shape.String}), version(rest))
		if err != nil || len(findings) != 1 || findings[0].Rule != rule {
			t.Errorf("got %+v, %v; want %s", findings, err, rule)
		}
	}
}

// The probe cannot leave one embedded pointer nil and fill the rest, so this makes no calls.
func TestNewEmbeddedPointer(t *testing.T) {
	const source = `package shop
import "context"
//do:retry unknown=reject
type S interface{ Pay(ctx context.Context, in T) error }
type T struct{ *E«|; *F» }
type E struct{ A int«|; *G» }
type F struct{ B int }
type G struct{ C int }`
	if got := changesIn(t, map[string]string{"shop.go": source}); len(got) > 0 {
		t.Errorf("found %q", got)
	}
}

func TestEachMemberOfADependencyIsCompared(t *testing.T) {
	got := changesIn(t, map[string]string{
		"dep/dep.go": "package dep\ntype Cents int64\ntype Price struct{ Net «Cents|int64»; Tax «Cents|string»; Fee «int64|Cents»; Tip «bool|Cents» }",
		"shop.go": `package shop
import ("context"; "example.com/dep")
//do:retry
type S interface{ Pay(ctx context.Context, price dep.Price) error }`,
	})
	want := []string{
		`type-changed: member "Tax" of dep.Price changes from int64 to string`,
		`type-changed: member "Tip" of dep.Price changes from bool to int64`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestMarshalersOfOneName(t *testing.T) {
	const date = `
type Date struct{ N int }
func (Date) MarshalText() ([]byte, error) { return nil, nil }
func (*Date) UnmarshalText([]byte) error { return nil }
type Box[T any] struct{ V T }
func (Box[T]) MarshalJSON() ([]byte, error) { return nil, nil }
func (*Box[T]) UnmarshalJSON([]byte) error { return nil }`
	for params, want := range map[string]int{
		"a «us|eu».Date":                                0, // it has moved
		"a «us|eu».Date, b eu.Date, c us.Date":          1,
		"a «us|eu».Date, b eu.Date":                     1,
		"a «us|eu».Date, c us.Date":                     1,
		"a «us|eu».Box[int], c us.Box[int]":             1,
		"a map[«us|eu».Date]int, c map[us.Date]int":     1,
		"a struct{ «us|eu».Date }, c struct{ us.Date }": 1,
	} {
		got := changesIn(t, map[string]string{
			"us/us.go": "package us" + date,
			"eu/eu.go": "package eu" + date,
			"shop.go": `package shop
import ("context"; "example.com/shop/eu"; "example.com/shop/us")
var _, _ = eu.Date{}, us.Date{}
//do:retry
type S interface{ Pay(ctx context.Context, ` + params + `) error }`,
		})
		if len(got) != want || want > 0 && !strings.Contains(got[0], "parameter a changes") {
			t.Errorf("%s: found %q, want %d at the parameter a", params, got, want)
		}
	}
}
