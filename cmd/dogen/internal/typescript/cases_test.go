package typescript_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/generator"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/npm"
	"github.com/dogen/dogen/internal/testkit/testmodule"
)

// cases are the generator's accepted cases, and some that are hard only in TypeScript.
type cases struct {
	module string
	names  []string
}

// writeCases generates the Go of each case in a module, and its TypeScript as case_NAME.ts.
func writeCases(t *testing.T, work npm.Workspace) cases {
	root := checkout.Root(t)
	c := cases{module: testmodule.New(t)}
	must(t, os.CopyFS(filepath.Join(c.module, "kit"), os.DirFS(filepath.Join(root, "testdata/kit"))))
	all := slices.Concat(testmodule.Unpack(t, c.module, filepath.Join(root, "testdata/accept")), testmodule.Unpack(t, c.module, "testdata/cases"))
	testmodule.Write(t, filepath.Join(c.module, "hostile", "namesakes.go"), namesakes(t))
	program := load(t, c.module, "./...")
	changes, err := generator.Plan(program)
	must(t, err)
	must(t, generator.Apply(changes))
	for _, one := range all {
		part := *program
		part.Packages = slices.DeleteFunc(slices.Clone(program.Packages), func(p *model.Package) bool {
			return !strings.HasPrefix(p.Path+"/", "example.com/m/"+one.Name+"/")
		})
		work.Write(t, "case_"+one.Name+".ts", clientOf(t, &part))
		c.names = append(c.names, one.Name)
	}
	return c
}

// namesakes returns a service with a type for each capitalised word in the client's own code.
func namesakes(t *testing.T) []byte {
	words := map[string]bool{}
	for _, file := range checkout.Files(t) {
		if strings.HasPrefix(file, "templates/typescript/") {
			for _, word := range regexp.MustCompile(`\b[A-Z]\w+`).FindAllString(checkout.Read(t, file), -1) {
				words[word] = true
			}
		}
	}
	var types, fields strings.Builder
	for _, word := range slices.Sorted(maps.Keys(words)) {
		fmt.Fprintf(&types, "type %s struct{ Own bool }\n", word)
		fmt.Fprintf(&fields, "%s %[1]s\n", word)
	}
	return fmt.Appendf(nil, "package hostile\n%stype namesakes struct {\n%s}\n", &types, &fields)
}

// check runs each case's Check function, with its random values, through testdata/drivers/relay.js.
// Every argument and result then passes through the TypeScript client, and Go compares them.
func (c cases) check(t *testing.T, work npm.Workspace) {
	var imports, calls strings.Builder
	for i, name := range c.names {
		fmt.Fprintf(&imports, "import p%d %q\n", i, "example.com/m/"+name)
		fmt.Fprintf(&calls, "t.Run(%q, p%d.Check)\n", name, i)
	}
	relay := serve(t, work, append([]string{"relay.js"}, c.names...)...)
	testmodule.Write(t, filepath.Join(c.module, "all_test.go"), fmt.Appendf(nil,
		"package m\nimport (\"testing\"; \"example.com/m/kit\")\n%sfunc Test(t *testing.T) {\nkit.Relay = %q\n%s}\n", &imports, relay, &calls))
	out := testmodule.Go(t, c.module, "test", "-v", "-vet=off", "-count=1", "-ldflags=-s", ".")
	if passed := strings.Count(out, "--- PASS: Test/"); passed < len(c.names) {
		t.Errorf("%d of %d checks passed:\n%s", passed, len(c.names), out)
	}
}
