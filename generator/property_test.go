package generator_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/testkit/testmodule"
)

var seed = flag.Uint64("seed", 1, "the seed of TestRandomInterfaces")

// TestRandomInterfaces builds packages of interfaces whose methods return their
// arguments, with names that the generator would like for itself. The output
// must compile and vet, and random values must come back as they were sent.
func TestRandomInterfaces(t *testing.T) {
	t.Parallel()
	module := newModule(t)
	for i, path := range foreignPaths {
		name := strings.TrimSuffix(path, "/v2")
		testmodule.Write(t, filepath.Join(module, path, "types.go"), fmt.Appendf(nil, foreignSource, filepath.Base(name), i))
	}
	var pkgs []string
	for i := range 6 {
		name := fmt.Sprint("random", i)
		pkgs = append(pkgs, name)
		b := &builder{Rand: rand.New(rand.NewPCG(*seed, uint64(i)))}
		b.build()
		testmodule.Write(t, filepath.Join(module, name, "a.go"), file(name, &b.annotated))
		testmodule.Write(t, filepath.Join(module, name, "b.go"), file(name, &b.plain))
		testmodule.Write(t, filepath.Join(module, name, "c.go"), file(name, &b.embedding))
	}
	generate(t, module)
	runChecks(t, module, pkgs)
}

var (
	foreignPaths = []string{"a/models", "b/models/v2", "x/do", "x/stub", "x/context", "x/time", "x/string", "x/c", "x/args", "x/impl"}

	// Each may name a parameter, a result, a type, a type parameter or an interface.
	awkward = strings.Fields(`do stub ledger context time c client n err args impl store opts transport open name id ID Id ctx
		result result2 arg0 arg1 models T K _x x_y été 世界 Cart cart cartService cartClient2 dogenstub url`)

	// These may name only a parameter or a result.
	predeclared = strings.Fields("string int error nil true any new len")

	methodNames = strings.Fields("Get Put GetArgs Call Stub Client Close Été X_y Service Handlers Get2")
	leaves      = strings.Fields("string bool int int8 int64 uint64 uintptr float32 float64 []byte rune any Time.Time Time.Duration *Big.Int")
)

const foreignSource = `package %s

type T struct {
	Field%d string
	Next    *T
}
type ID int64
type Box[V any] struct{ Value V }
type List[V any] = []V
type Alias = map[ID]T
`

// builder writes a package. Its imports are capitalised, to leave every awkward
// name free.
type builder struct {
	*rand.Rand
	free  []string // awkward names that the package does not declare yet
	types []string // the types in scope

	// Interfaces that only embed are in a file without the imports of their
	// methods, so that its output must name those by itself.
	annotated, embedding, plain, checks strings.Builder
}

func (b *builder) build() {
	b.free = b.shuffled(awkward)
	for range 5 {
		name := b.take()
		fmt.Fprintf(&b.plain, "type %s %s\n", name, b.oneOf("= "+b.typ(0), "struct{ F "+b.typ(0)+" }"))
		b.types = append(b.types, name)
	}
	var taken []string
	for i := 0; i < 5; {
		// Two names that differ only in their first letter's case share constructors.
		if name := b.take(); !slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(name, other) }) {
			taken = append(taken, name)
			b.iface(name, i)
			i++
		}
	}
	fmt.Fprintf(&b.plain, "func Check(t *Testing.T) {\n%s}\n", &b.checks)
}

// file returns a file of declarations, with the imports that they use.
func file(pkg string, decls *strings.Builder) []byte {
	imports := map[string]string{"Context": "context", "Time": "time", "Big": "math/big", "Testing": "testing", "Kit": "example.com/m/kit"}
	for i, path := range foreignPaths {
		imports[fmt.Sprint("P", i)] = "example.com/m/" + path
	}
	src := []byte("package " + pkg + "\n")
	for _, name := range slices.Sorted(maps.Keys(imports)) {
		if strings.Contains(decls.String(), name+".") {
			src = fmt.Appendf(src, "import %s %q\n", name, imports[name])
		}
	}
	return append(src, decls.String()...)
}

// iface writes an interface, an implementation, and the line that checks them.
func (b *builder) iface(name string, n int) {
	outer := b.types
	defer func() { b.types = outer }()
	var typeArgs []string
	for range b.IntN(3) {
		typeArgs = append(typeArgs, b.typ(1))
	}
	typeParams := b.shuffled(b.free)[:len(typeArgs)]
	b.types = slices.Concat(outer, typeParams)
	declare, use, instance := "", "", ""
	if len(typeParams) > 0 {
		list := strings.Join(typeParams, ", ")
		declare, use, instance = "["+list+" any]", "["+list+"]", "["+strings.Join(typeArgs, ", ")+"]"
	}

	var methods strings.Builder
	fmt.Fprintf(&b.plain, "type Impl%d%s struct{}\n", n, declare)
	for _, method := range b.shuffled(methodNames)[:1+b.IntN(4)] {
		signature, body := b.method()
		fmt.Fprintf(&methods, "%s\n%s%s\n", b.oneOf("", "//do:retryable", "//do:retry replay=result"), method, signature)
		fmt.Fprintf(&b.plain, "func (Impl%d%s) %s%s\n", n, use, method, body)
	}
	base, head := fmt.Sprint("Base", n, use), "//do:retry\n"+b.oneOf("", "//do:object\n")+"type "+name+declare
	if b.IntN(3) == 0 {
		fmt.Fprintf(&b.annotated, "%s interface {\n%s}\n", head, &methods)
	} else {
		fmt.Fprintf(&b.annotated, "type Base%d%s interface {\n%s}\n", n, declare, &methods)
		fmt.Fprintln(&b.embedding, head, b.oneOf("interface{ "+base+" }", base, "= "+base))
	}

	api := model.APIOf(name)
	fmt.Fprintf(&b.checks, "Kit.Echo(t, Kit.Connect(t, %s%s, %s%[2]s, Impl%[4]d%[2]s{}), %[5]d)\n", api.NewClient, instance, api.NewDispatcher, n, b.Uint32())
}

// method returns a signature with awkward names, and the same with plain names
// and a body.
func (b *builder) method() (signature, implementation string) {
	names := b.shuffled(slices.Concat(awkward, predeclared, []string{"_", "_", "_", "_"}))
	namer := func() func() string {
		if b.IntN(4) == 0 {
			return func() string { return "" }
		}
		return func() (name string) { name, names = names[0], names[1:]; return name }
	}
	param, result := namer(), namer()
	params, plain := []string{param() + " Context.Context"}, []string{"_ Context.Context"}
	var results, resultTypes, values []string
	for i, n := 0, b.IntN(5); i < n; i++ {
		in := b.typ(0)
		out := in
		if i == n-1 && b.IntN(3) == 0 {
			in, out = "..."+in, "[]"+in
		}
		params, plain = append(params, param()+" "+in), append(plain, fmt.Sprint("p", i, " ", in))
		results, resultTypes, values = append(results, result()+" "+out), append(resultTypes, out), append(values, fmt.Sprint("p", i))
	}
	join := func(list []string, last ...string) string { return strings.Join(append(list, last...), ", ") }
	return fmt.Sprintf("(%s) (%s)", join(params), join(results, result()+" error")),
		fmt.Sprintf("(%s) (%s) { return %s }", join(plain), join(resultTypes, "error"), join(values, "nil"))
}

func (b *builder) typ(depth int) string {
	foreign := fmt.Sprint("P", b.IntN(len(foreignPaths)))
	if depth > 2 || b.IntN(3) == 0 {
		return b.oneOf(b.oneOf(leaves...), b.oneOf(append(b.types, "int")...), foreign+b.oneOf(".T", ".ID", ".Alias"))
	}
	inner := b.typ(depth + 1)
	return b.oneOf(
		"[]"+inner, "*"+inner, "[2]"+inner, "map["+b.oneOf("string", "int", "uint8", foreign+".ID")+"]"+inner,
		foreign+".Box["+inner+"]", foreign+".List["+inner+"]", "struct{ A "+inner+" `json:\"b\"`; "+foreign+".T }",
	)
}

func (b *builder) take() (name string) {
	name, b.free = b.free[0], b.free[1:]
	return name
}

func (b *builder) oneOf(choices ...string) string { return choices[b.IntN(len(choices))] }

func (b *builder) shuffled(list []string) []string {
	list = slices.Clone(list)
	b.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}
