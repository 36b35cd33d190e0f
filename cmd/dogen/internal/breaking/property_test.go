package breaking_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/cmd/dogen/internal/breaking"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of TestRandomChanges")
	count = flag.Int("changes", 100, "how many changes TestRandomChanges makes")
)

// TestRandomChanges changes random interfaces at random. Whenever there is no
// finding, real calls between the versions must harm nobody.
func TestRandomChanges(t *testing.T) {
	t.Parallel()
	var changes []change
	for i := 0; len(changes) < *count; i++ {
		w := &writer{Rand: rand.New(rand.NewPCG(*seed, uint64(i)))}
		if c := changeOf(w.service()); c[0] != c[1] {
			changes = append(changes, c)
		}
	}
	silent, harmful := 0, 0
	for i, v := range judge(t, changes) {
		if len(v.harmed) > 0 {
			harmful++
		}
		if !slices.ContainsFunc(v.findings, func(f breaking.Finding) bool { return !f.Warning }) {
			if silent++; len(v.harmed) > 0 {
				t.Errorf("nothing is reported, but: %v\nbefore:\n%s\nafter:\n%s", v.harmed, changes[i][0], changes[i][1])
			}
		}
	}
	t.Logf("of %d changes, %d had no finding, and %d did harm", len(changes), silent, harmful)
	if min(silent, harmful) < len(changes)/10 {
		t.Error("too few changes of one sort")
	}
}

// A writer writes an interface in which any choice may differ between the versions.
type writer struct {
	*rand.Rand
	names        int
	declarations string
	inEdit       bool // edits do not nest
}

func (w *writer) edits() bool { return !w.inEdit && w.IntN(22) == 0 }

// choose returns one of the choices, or now and then one for each version.
func (w *writer) choose(choices ...string) string {
	choice := choices[w.IntN(len(choices))]
	if w.edits() {
		return "«" + choice + "|" + choices[w.IntN(len(choices))] + "»"
	}
	return choice
}

// name returns a new name, which now and then the new version changes.
func (w *writer) name(prefix string) string {
	if w.names++; w.edits() {
		return fmt.Sprint(prefix, w.names, "«|_x»")
	}
	return fmt.Sprint(prefix, w.names)
}

// list joins up to n items. Now and then one is in only one version, or two swap.
func (w *writer) list(n int, item func() string) string {
	var b strings.Builder
	for range w.IntN(n + 1) {
		if w.inEdit || w.IntN(11) > 0 {
			b.WriteString(item())
			continue
		}
		w.inEdit = true
		one, other := item(), item()
		w.inEdit = false
		b.WriteString([]string{"«|" + one + "»", "«|" + one + "»", "«" + one + "|»", "«" + one + other + "|" + other + one + "»"}[w.IntN(4)])
	}
	return b.String()
}

func (w *writer) service() string {
	value := func(prefix string) func() string {
		return func() string { return w.name(prefix) + " " + w.typ(0) + ", " }
	}
	directives := w.choose("", "//do:retryable", stores, "//do:retryable\n"+stores, "//do:key id", "//do:key ref") + "\n" +
		w.choose("", rejects) + "\n" + w.choose("", "//do:retry maxRetries=7")
	method := fmt.Sprintf("%s(Ctx, id, ref string, %s) (%s err error)", w.name("M"), w.list(2, value("p")), w.list(2, value("r")))
	head := w.choose("", "", "//do:object\n")
	if w.IntN(3) == 0 {
		name := w.name("e§x")
		fields := w.fields(1)
		head += "//do:errors " + name + "\n"
		w.declarations += fmt.Sprintf("type %s %s\nfunc (*%[1]s) Error() string { return \"failed\" }\n", name, fields)
	}
	return head + service(directives, method) + w.declarations
}

func (w *writer) typ(depth int) string {
	switch n := w.IntN(6); {
	case depth > 2 || n < 2:
		return w.choose("string", "bool", "int8", "int32", "int64", "int", "uint16", "uint64", "float32", "float64", "[]byte")
	case n < 3:
		return w.choose("*", "[]", "[2]", "[3]", "map[string]", "map[int16]", "map[int64]") + w.typ(depth+1)
	case n < 4:
		return w.fields(depth + 1)
	}
	name, fields := w.name("T§x"), w.fields(depth+1)
	w.declarations += "type " + name + " " + fields + "\n"
	return w.choose("", "", "*") + name
}

func (w *writer) fields(depth int) string {
	return "struct{ First int; " + w.list(3, func() string {
		name := w.name("F")
		wire := w.choose("", fmt.Sprint("f", w.names), fmt.Sprint("g", w.names))
		return fmt.Sprintf(`%s %s 'json:"%s%s"'; `, name, w.typ(depth), wire, w.choose("", ",omitzero", ",omitzero", ",omitempty", ",string"))
	}) + "}"
}
