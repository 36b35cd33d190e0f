package breaking_test

import (
	"encoding/json"
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dogen/dogen/cmd/dogen/internal/breaking"
	"github.com/dogen/dogen/generator"
	"github.com/dogen/dogen/internal/gen/describe"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/internal/testkit/testmodule"
	"github.com/dogen/dogen/parser"

	// The probe runs against it, so a change there must void cached results.
	_ "github.com/dogen/dogen/runtime/stub"
)

// A change is the old and the new source of the interface S§. In both, § stands for
// the change's number, ' for a backquote, and Ctx for a context.
type change [2]string

// A verdict is what Compare said of a change, and what real calls showed.
type verdict struct {
	findings []breaking.Finding
	harmed   map[breaking.Party]string
}

var blankLines = regexp.MustCompile(`\n+`)

// judge builds all the changes as one program, with a package for each version.
func judge(t *testing.T, changes []change) []verdict {
	module := testmodule.New(t)
	if err := os.CopyFS(filepath.Join(module, "probe"), os.DirFS("testdata/probe")); err != nil {
		t.Fatal(err)
	}
	var apis [2]*shape.API
	for side := range apis {
		dir := filepath.Join(module, "v1") // each is described under this one import path
		if side == 1 {
			if err := os.Rename(dir, filepath.Join(module, "v0")); err != nil {
				t.Fatal(err)
			}
		}
		source := "package shop\nimport (\"context\"; \"errors\"; \"time\")\nvar _, _ = errors.New, time.Now\n"
		for i, c := range changes {
			text := blankLines.ReplaceAllString(c[side], "\n") // a directive must touch its method
			source += strings.NewReplacer("§", strconv.Itoa(i), "'", "`", "Ctx", "_ context.Context").Replace(text) + "\n\n"
		}
		testmodule.Write(t, filepath.Join(dir, "shop.go"), []byte(source))
		program, err := parser.Load(t.Context(), parser.Config{Dir: dir, Env: testmodule.Env})
		if err != nil {
			t.Fatal(err)
		} else if program.Diagnostics.Failed() {
			t.Fatal(program.Diagnostics)
		}
		outputs, err := generator.Plan(program)
		if err == nil {
			err = generator.Apply(outputs)
		}
		if err != nil {
			t.Fatal(err)
		}
		testmodule.Write(t, filepath.Join(dir, "glue.go"), glue(program.Packages[0].Files[0].Interfaces))
		if apis[side], err = describe.API(program); err != nil {
			t.Fatal(err)
		}
	}
	testmodule.Write(t, filepath.Join(module, "main.go"), []byte(`package main
import ("example.com/m/probe"; v0 "example.com/m/v0"; v1 "example.com/m/v1")
func main() { probe.Main(v0.Services, v1.Services) }`))
	var harms map[string]map[breaking.Party]string
	if err := json.Unmarshal([]byte(testmodule.Go(t, module, "run", "-gcflags=example.com/m/...=-N -l", ".")), &harms); err != nil {
		t.Fatal(err)
	}

	verdicts := make([]verdict, len(changes))
	for i := range verdicts {
		name := fmt.Sprint("S", i)
		only := func(api *shape.API) breaking.Version {
			services := slices.DeleteFunc(slices.Clone(api.Services), func(s shape.Service) bool { return identity(filepath.Ext(s.Source.Name)[1:]) != name })
			return breaking.Version{API: &shape.API{Services: services, Types: api.Types}, Root: module}
		}
		findings, err := breaking.Compare(only(apis[0]), only(apis[1]))
		if err != nil || harms[name] == nil {
			t.Fatalf("%s was not judged: %v", name, err)
		}
		verdicts[i] = verdict{findings, harms[name]}
	}
	return verdicts
}

// changesIn compares the two versions of a module's files, and makes no calls. The
// folder dep counts as a dependency, and the rest as the user's own.
func changesIn(t *testing.T, files map[string]string) (changes []string) {
	var versions [2]breaking.Version
	for side := range versions {
		root := t.TempDir()
		module := filepath.Join(root, "shop")
		testmodule.Write(t, filepath.Join(root, "dep", "go.mod"), []byte("module example.com/dep\ngo 1.24\n"))
		testmodule.Write(t, filepath.Join(module, "go.mod"), []byte("module example.com/shop\ngo 1.24\nrequire example.com/dep v0.0.0\nreplace example.com/dep => ../dep\n"))
		for name, source := range files {
			dir := module
			if strings.HasPrefix(name, "dep/") {
				dir = root
			}
			testmodule.Write(t, filepath.Join(dir, name), []byte(changeOf(source)[side]))
		}
		program, err := parser.Load(t.Context(), parser.Config{Dir: module, Env: testmodule.Env})
		if err != nil {
			t.Fatal(err)
		} else if program.Diagnostics.Failed() {
			t.Fatal(program.Diagnostics)
		}
		api, err := describe.API(program)
		if err != nil {
			t.Fatal(err)
		}
		versions[side] = breaking.Version{API: api, Root: module}
	}
	findings, err := breaking.Compare(versions[0], versions[1])
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range findings {
		changes = append(changes, f.Rule+": "+f.Change)
	}
	return changes
}

func identity(name string) string {
	name, _, _ = strings.Cut(name, "_")
	return name
}

// glue writes an implementation of each interface, and lists them for the probe.
func glue(interfaces []*model.Interface) []byte {
	var list, impls strings.Builder
	for _, iface := range interfaces {
		n := iface.Name
		fmt.Fprintf(&impls, "type impl%s struct{ *probe.Impl }\n", n)
		fmt.Fprintf(&list, "%q: {\nMethods: map[string]probe.Method{\n", identity(n))
		for _, m := range iface.Methods {
			params, paramNames, paramMap := spellValues(m.Params)
			results, resultNames, resultMap := spellValues(m.Results)
			fmt.Fprintf(&list, "%q: {Name: %q, Params: %#v, Results: %#v},\n", identity(m.Name), m.Name, paramNames, resultNames)
			fmt.Fprintf(&impls, "func (i impl%s) %s(_ context.Context, %s) (%s err error) { err = i.Run(map[string]any{%s}, map[string]any{%s}); return }\n",
				n, m.Name, params, results, paramMap, resultMap)
		}
		list.WriteString("},\nErrors: map[string]error{")
		for _, e := range iface.Errors {
			value := e.WireName
			if e.Type != nil {
				value = "new(" + value + ")"
			}
			fmt.Fprintf(&list, "%q: %s,", identity(e.WireName), value)
		}
		client, server := "New%[1]sClient(t, o...)", "New%[1]sDispatcher(impl%[1]s{i}, l)"
		if iface.Object {
			client = `New%[1]sNamespace(t, o...).GetByName("one")`
			server = "New%[1]sObjects(func(context.Context, string) (%[1]s, error) { return impl%[1]s{i}, nil }, l)"
		}
		fmt.Fprintf(&list, "},\nClient: func(t *do.Transport, o ...do.ClientOption) any { return "+client+" },\n"+
			"Serve: func(i *probe.Impl, l ledger.Ledger) *do.Dispatcher { return "+server+" },\n},\n", n)
	}
	return fmt.Appendf(nil, `package shop
import ("context"; "example.com/m/probe"; "github.com/dogen/dogen/runtime/do"; "github.com/dogen/dogen/runtime/ledger")
var Services = map[string]*probe.Service{
%s}
%s`, &list, &impls)
}

// spellValues returns the values as a list of declarations, as names, and as the
// entries of a map from names to pointers.
func spellValues(values []model.Value) (declared string, names []string, entries string) {
	for _, v := range values {
		declared += fmt.Sprintf("%s %s, ", v.Name, types.TypeString(v.Type, func(*types.Package) string { return "" }))
		names, entries = append(names, v.Name), entries+fmt.Sprintf("%q: &%[1]s, ", v.Name)
	}
	return declared, names, entries
}
