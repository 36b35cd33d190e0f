package openapi_test

import (
	"encoding/json"
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/dogen/dogen/generator"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/sample"
)

// serve runs package sample on the interfaces of pkg, until the test ends. It
// takes the place of the package's own tests, which works in a main package too,
// and through an overlay, which leaves the package's folder as it is.
func serve(t *testing.T, pkg *model.Package) sample.Report {
	dir, work := filepath.Dir(pkg.Files[0].Path), t.TempDir()
	replace := map[string]string{}
	tests, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	must(t, err)
	for _, file := range tests {
		replace[file] = ""
	}
	changes, err := generator.Plan(&model.Program{Packages: []*model.Package{pkg}})
	must(t, err)
	for _, c := range changes {
		replace[c.Path] = write(t, work, filepath.Base(c.Path), c.New)
	}
	replace[filepath.Join(dir, "sample_test.go")] = write(t, work, "sample_test.go", render(t, "testdata/server.go.tmpl", serverOf(t, pkg)))
	overlay := write(t, work, "overlay.json", toJSON(t, map[string]map[string]string{"Replace": replace}))

	shell, binary := checkout.Shell{Dir: dir}, filepath.Join(work, "server.exe")
	shell.Run(t, "go", "test", "-c", "-vet=off", "-ldflags=-s", "-overlay", overlay, "-o", binary)
	server := shell.Command(t, binary, work)
	server.Stderr = os.Stderr
	_, err = server.StdinPipe() // it ends with this process, however that ends
	must(t, err)
	stdout, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it was killed

	var report sample.Report
	must(t, json.NewDecoder(stdout).Decode(&report))
	return report
}

// server is what testdata/server.go.tmpl needs.
type server struct {
	Package       string
	Imports       map[string]string // names by path
	Transactional bool
	Services      []service

	path string
}

type service struct {
	model.API
	Name, Type, TypeArgs, Context string
	Object                        bool
	Methods, Errors               []string
}

func serverOf(t *testing.T, pkg *model.Package) *server {
	s := &server{Package: pkg.Name, Imports: map[string]string{}, path: pkg.Path}
	for _, file := range pkg.Files {
		for _, iface := range file.Interfaces {
			s.add(t, iface)
		}
	}
	return s
}

func (s *server) add(t *testing.T, iface *model.Interface) {
	one := service{API: model.APIOf(iface.Name), Name: iface.Name, Object: iface.Object}
	instance := iface.Type.Type()
	if n := len(iface.TypeParams); n > 0 {
		var err error
		instance, err = types.Instantiate(nil, instance, slices.Repeat([]types.Type{types.Typ[types.String]}, n), true)
		must(t, err)
		one.TypeArgs = "[" + strings.Repeat("string,", n) + "]"
	}
	one.Type = s.spell(instance)
	for fn := range instance.Underlying().(*types.Interface).Methods() {
		one.Context = s.spell(fn.Signature().Params().At(0).Type())
		one.Methods = append(one.Methods, s.method(fn))
	}
	for _, e := range iface.Errors {
		if e.Type != nil {
			one.Errors = append(one.Errors, "_sample.Error["+s.spell(e.Type)+"]()")
		} else {
			one.Errors = append(one.Errors, strings.TrimPrefix(s.qualify(e.Object.Pkg())+"."+e.Object.Name(), "."))
		}
	}
	s.Transactional = s.Transactional || slices.ContainsFunc(iface.Methods, func(m *model.Method) bool { return m.Policy.Transactional })
	s.Services = append(s.Services, one)
}

// method returns a declaration of fn, from its name on, that calls sample.Answer.
func (s *server) method(fn *types.Func) string {
	var params, results, pointers []string
	for v := range fn.Signature().Params().Variables() {
		params = append(params, s.spell(v.Type()))
	}
	if last := len(params) - 1; fn.Signature().Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	for i := range fn.Signature().Results().Len() - 1 {
		results = append(results, fmt.Sprintf("r%d %s, ", i, s.spell(fn.Signature().Results().At(i).Type())))
		pointers = append(pointers, fmt.Sprintf("&r%d", i))
	}
	return fmt.Sprintf("%s(%s) (%serr error) { err = _sample.Answer(%s); return }",
		fn.Name(), strings.Join(params, ", "), strings.Join(results, ""), strings.Join(pointers, ", "))
}

func (s *server) spell(t types.Type) string { return types.TypeString(t, s.qualify) }

func (s *server) qualify(pkg *types.Package) string {
	if pkg.Path() != s.path && s.Imports[pkg.Path()] == "" {
		s.Imports[pkg.Path()] = fmt.Sprintf("_%d", len(s.Imports))
	}
	return s.Imports[pkg.Path()]
}

func render[D any](t *testing.T, file string, data D) []byte {
	t.Helper()
	tmpl, err := template.ParseFiles(file)
	must(t, err)
	var out strings.Builder
	must(t, tmpl.Execute(&out, data))
	return []byte(out.String())
}

func write(t *testing.T, dir, name string, content []byte) (path string) {
	t.Helper()
	path = filepath.Join(dir, name)
	must(t, os.WriteFile(path, content, 0o666))
	return path
}

func toJSON[V any](t *testing.T, value V) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return text
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
