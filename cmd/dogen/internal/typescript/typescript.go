// Package typescript writes a TypeScript client of annotated interfaces, which
// retries by the same rules as a Go stub.
package typescript

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/templates"
)

// file is what the template is filled in with.
type file struct {
	Header   string
	Services []service
	Types    []declaration
	Runtime  string
}

// declaration is a named type.
type declaration struct {
	Name, Doc  string
	Type, Wire string
	Interface  bool
}

// writer holds what the parts of one file share.
type writer struct {
	api   *shape.API
	names map[shape.TypeID]string
	used  map[shape.TypeID]bool // the named types that have been referred to
}

var clientTemplate = template.Must(template.New("client.ts.tmpl").Funcs(template.FuncMap{
	"doc": docComment, "comment": oneLine, "quote": quote, "property": property,
	"ms": func(d time.Duration) string {
		return strconv.FormatFloat(float64(d)/float64(time.Millisecond), 'f', -1, 64)
	},
}).ParseFS(templates.TypeScript, "typescript/client.ts.tmpl"))

// Write returns the TypeScript module for an API.
func Write(api *shape.API) ([]byte, error) {
	if len(api.Services) == 0 {
		return nil, errors.New("found no annotated interface outside test files; name the packages, as in dogen typescript ./cart")
	}
	w := &writer{api: api, used: map[shape.TypeID]bool{}}
	var stems []string
	stems, w.names = chooseNames(api)

	f := file{Header: model.Header}
	parts := []string{"errors", "stub", "retry", "transport", "ticket", "values"}
	for i, s := range api.Services {
		f.Services = append(f.Services, w.service(s, stems[i]))
		if slices.ContainsFunc(s.Methods, func(m shape.Method) bool { return m.Streams() }) && !slices.Contains(parts, "streams") {
			parts = append(parts, "streams")
		}
	}
	f.Types = w.declarations()
	for i, part := range parts {
		code, err := fs.ReadFile(templates.TypeScript, "typescript/"+part+".ts")
		if err != nil {
			return nil, err
		}
		parts[i] = string(code)
	}
	f.Runtime = strings.Join(parts, "\n")

	var out bytes.Buffer
	err := clientTemplate.Execute(&out, f)
	return out.Bytes(), err
}

// declarations declares the types that have been used, and those that these use.
func (w *writer) declarations() []declaration {
	declared := map[shape.TypeID]declaration{}
	for len(declared) < len(w.used) {
		for id := range w.used {
			if _, done := declared[id]; !done {
				declared[id] = w.declare(id)
			}
		}
	}
	return slices.SortedFunc(maps.Values(declared), func(a, b declaration) int { return cmp.Compare(a.Name, b.Name) })
}
