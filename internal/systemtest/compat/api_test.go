package compat

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/dogen/dogen/internal/testkit/checkout"
)

const apiFile = "testdata/api.txt"

func TestPublicAPIOnlyGrows(t *testing.T) {
	today := describe(publicPackages(t))
	recorded := strings.Split(strings.TrimSpace(checkout.Read(t, "internal/systemtest/compat/"+apiFile)), "\n")
	lost, gained := without(recorded, today), without(today, recorded)
	switch {
	case len(lost) > 0 && (!*record || !*force):
		t.Errorf("users' code may rely on these, which are gone or changed:\n%s", strings.Join(lost, "\n"))
	case *record:
		must(t, os.WriteFile(apiFile, []byte(strings.Join(today, "\n")+"\n"), 0o666))
	case len(gained) > 0:
		t.Errorf("these are new; to promise them for good, run go test ./internal/systemtest/compat -record:\n%s", strings.Join(gained, "\n"))
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

var notPublic = regexp.MustCompile(`^(examples|bench)/|(^|/)(internal|testdata)/|_test\.go$`)

// publicPackages returns the packages that another module can import, but for
// the examples.
func publicPackages(t *testing.T) (public []*types.Package) {
	var patterns []string
	for _, file := range checkout.Files(t) { // reading the folders also keeps go test's cache true
		if path.Ext(file) == ".go" && !notPublic.MatchString(file) {
			patterns = append(patterns, "./"+path.Dir(file))
		}
	}
	loaded, err := packages.Load(&packages.Config{Context: t.Context(), Dir: checkout.Root(t), Mode: packages.NeedName | packages.NeedTypes}, patterns...)
	must(t, err)
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			t.Fatal(p.Errors)
		}
		if p.Name != "main" {
			public = append(public, p.Types)
		}
	}
	return public
}

// describe returns a line for each fact that a user's code can rely on. A change
// that could stop such code from compiling loses a line.
func describe(pkgs []*types.Package) (lines []string) {
	var objects []types.Object
	for _, pkg := range pkgs {
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				objects = append(objects, pkg.Scope().Lookup(name))
			}
		}
	}
	for _, obj := range objects {
		for _, fact := range facts(obj, objects) {
			lines = append(lines, fmt.Sprintf("%s.%s%s", shortPath(obj.Pkg()), obj.Name(), fact))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func facts(obj types.Object, all []types.Object) []string {
	spell := speller(obj.Pkg())
	switch obj := obj.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", spell(obj.Type()), obj.Val().ExactString())}
	case *types.Var:
		return []string{" var " + spell(obj.Type())}
	case *types.Func:
		return []string{" " + spell(obj.Type())}
	}
	t := obj.Type()
	found := []string{" type" + strings.TrimPrefix(spell(t), obj.Name()) + " " + shape(t, spell)}
	if alias, ok := t.(*types.Alias); ok {
		found = append(found, " = "+spell(alias.Rhs()))
	}
	if types.Comparable(t) && !types.IsInterface(t) {
		found = append(found, " is comparable")
	}
	for _, name := range fieldNames(t, nil) {
		if field, _, _ := types.LookupFieldOrMethod(t, true, nil, name); field != nil {
			found = append(found, fmt.Sprintf(".%s field %s", name, spell(field.Type())))
		}
	}
	for receiver, of := range map[string]types.Type{"method": t, "pointer method": types.NewPointer(t)} {
		for m := range types.NewMethodSet(of).Methods() {
			if m.Obj().Exported() {
				found = append(found, fmt.Sprintf(".%s %s %s", m.Obj().Name(), receiver, spell(m.Type())))
			}
		}
	}
	// The methods of a sealed interface do not show where an option may be passed.
	for _, other := range all {
		if _, isType := other.(*types.TypeName); isType && other != obj && isSealed(other.Type()) && types.AssignableTo(t, other.Type()) {
			found = append(found, " is a "+spell(other.Type()))
		}
	}
	return found
}

// shape says what a type is, as far as that may not change. An interface that
// users can implement may not even gain a method.
func shape(t types.Type, spell func(types.Type) string) string {
	switch u := t.Underlying().(type) {
	case *types.Struct:
		return "struct"
	case *types.Interface:
		if isSealed(t) {
			return "sealed interface"
		}
		if u.IsMethodSet() {
			var names []string
			for m := range u.Methods() {
				names = append(names, m.Name())
			}
			return "interface{" + strings.Join(names, ", ") + "}"
		}
	}
	return spell(t.Underlying())
}

func isSealed(t types.Type) bool {
	iface, ok := t.Underlying().(*types.Interface)
	return ok && slices.ContainsFunc(slices.Collect(iface.Methods()), func(m *types.Func) bool { return !m.Exported() })
}

// fieldNames returns the exported names of a struct's fields, promoted ones too.
func fieldNames(t types.Type, open []*types.Struct) (names []string) {
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	s, ok := t.Underlying().(*types.Struct)
	if !ok || slices.Contains(open, s) {
		return nil
	}
	for f := range s.Fields() {
		if f.Exported() {
			names = append(names, f.Name())
		}
		if f.Embedded() {
			names = append(names, fieldNames(f.Type(), append(open, s))...)
		}
	}
	return names
}

// shortPath leaves out where an internal package lies, which no user's code can name.
func shortPath(pkg *types.Package) string {
	short, ours := strings.CutPrefix(pkg.Path(), checkout.Module+"/")
	if ours && notPublic.MatchString(short) {
		return "internal/" + pkg.Name()
	}
	return short
}

// speller returns how the package home spells a type, without the names of
// parameters and results, which are free to change.
func speller(home *types.Package) func(types.Type) string {
	return func(t types.Type) string {
		text := types.TypeString(t, func(pkg *types.Package) string {
			if pkg == home {
				return ""
			}
			return shortPath(pkg)
		})
		start := strings.Index(text+"(", "(") // type parameters keep their names, which the rest uses
		return text[:start] + parameterName.ReplaceAllStringFunc(text[start:], func(match string) string {
			if strings.HasSuffix(match, "chan ") {
				return match
			}
			return parameterName.ReplaceAllString(match, "$1")
		})
	}
}

var parameterName = regexp.MustCompile(`(\(|, )\w+ `)

func TestWhatCountsAsABreak(t *testing.T) {
	api := func(source string) []string {
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, "p.go", "package p;"+source, 0)
		must(t, err)
		pkg, err := new(types.Config).Check("p", fset, []*ast.File{file}, nil)
		must(t, err)
		return describe([]*types.Package{pkg})
	}
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int, f func(b int)) {}", "func F(x int, g func(y int)) {}", false},
		{"type T struct{ A int }", "type T struct{ A, B int }; func (T) M() {}", false},
		{"type T int; func (*T) M() {}", "type T int; func (T) M() {}", false},
		{"type I interface{ a() }", "type I interface{ a(); B() }", false},
		{"func F() {}", "", true},
		{"func F(int) {}", "func F(int, ...int) {}", true},
		{"func F(chan int) {}", "func F(int) {}", true},
		{"func F[T any]() {}", "func F[T comparable]() {}", true},
		{"const ( A = iota; B )", "const ( A = iota; New; B )", true},
		{"var V int", "var V int64", true},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", true},
		{"type T struct{ e }; type e struct{ A int }", "type T struct{ e }; type e struct{}", true},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", true},
		{"type I interface{ A() }", "type I interface{ A(); B() }", true},
		{"type I interface{ a() }; type J interface{ I }", "type I interface{ a() }; type J interface{ b() }", true},
	} {
		if lost := without(api(c.before), api(c.after)); (len(lost) > 0) != c.breaks {
			t.Errorf("from %q to %q: lost %q; want a break: %v", c.before, c.after, lost, c.breaks)
		}
	}
}
