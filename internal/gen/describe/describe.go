// Package describe works out what the parser's interfaces send and receive, and
// returns it as the plain data of package shape.
package describe

import (
	"go/types"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/jsontype"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/gen/shape"
)

// API describes the services of a program that has no errors. It leaves out
// those in test files, which no deployed program serves.
func API(program *model.Program) (*shape.API, error) {
	b := &builder{api: &shape.API{Types: map[shape.TypeID]*shape.Definition{}}, sources: newSources(program), vouched: program.Vouched}
	for _, pkg := range program.Packages {
		for _, file := range pkg.Files {
			if strings.HasSuffix(file.Path, "_test.go") {
				continue
			}
			for _, iface := range file.Interfaces {
				b.api.Services = append(b.api.Services, b.service(iface))
			}
		}
	}
	return b.api, b.sources.err
}

type builder struct {
	api     *shape.API
	sources *sources
	vouched map[types.Object]bool
}

func (b *builder) service(iface *model.Interface) shape.Service {
	s := shape.Service{
		Name: iface.WireName, Object: iface.Object,
		Source: shape.Source{Name: iface.Type.Type().String(), Doc: iface.Doc, Pos: iface.Pos},
	}
	for _, m := range iface.Methods {
		s.Methods = append(s.Methods, b.method(m))
	}
	for _, e := range iface.Errors {
		declared := shape.Error{Name: e.WireName, Source: b.sources.of(e.Object)}
		if e.Type != nil {
			declared.Fields = b.typeOf(jsontype.Deref(e.Type))
		}
		s.Errors = append(s.Errors, declared)
	}
	return s
}

func (b *builder) method(m *model.Method) shape.Method {
	return shape.Method{
		Name: m.Name, Params: b.values(m.Params), Results: b.values(m.Results), Policy: m.Policy.Policy, Key: keyOf(m),
		In: b.stream(m.Params, m.StreamIn()), Out: b.stream(m.Results, m.StreamOut()),
		Source: shape.Source{Name: m.Name, Doc: m.Doc, Pos: m.Pos},
	}
}

func (b *builder) values(values []model.Value) []shape.Value {
	var described []shape.Value
	for _, v := range values {
		if v.Stream {
			continue
		}
		described = append(described, shape.Value{Name: v.WireName, Type: b.typeOf(v.Type), Source: shape.Source{Name: v.Name, Pos: v.Pos}})
	}
	return described
}

// stream describes values[i], unless i is -1.
func (b *builder) stream(values []model.Value, i int) *shape.Stream {
	if i < 0 {
		return nil
	}
	s := &shape.Stream{Index: i, Source: shape.Source{Name: values[i].Name, Pos: values[i].Pos}}
	if item := values[i].Item; item != nil {
		s.Item = b.typeOf(item)
	}
	return s
}

// keyOf follows a //do:key, which the parser has checked, through the arguments.
func keyOf(m *model.Method) *shape.Key {
	if m.Key == "" {
		return nil
	}
	names := strings.Split(m.Key, ".")
	key := &shape.Key{Path: []string{names[0]}, Source: shape.Source{Name: m.Key, Pos: m.Pos}}
	t := jsontype.DerefAll(m.Params[slices.IndexFunc(m.Params, func(p model.Value) bool { return p.WireName == names[0] })].Type)
	for _, name := range names[1:] {
		field, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
		if key.Opaque = key.Opaque || jsontype.Marshals(t); key.Opaque {
			key.Path = append(key.Path, name)
		} else {
			// An embedded struct that is laid out in place matches none, and adds no name.
			for _, f := range jsontype.Fields(t.Underlying().(*types.Struct)) {
				if f.Var == field && f.Dropped == "" {
					key.Path = append(key.Path, f.Name)
				}
			}
		}
		t = jsontype.DerefAll(field.Type())
	}
	key.Type = asText(t)
	return key
}
