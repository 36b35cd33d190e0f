package generator

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/dogen/dogen/internal/gen/model"
)

// streams returns the stub.Streams of a call, given the names of its variables.
func (s *service) streams(m *model.Method, params, results []string) jen.Code {
	return s.qual(stubPath, "Streams").ValuesFunc(func(g *jen.Group) {
		if i := m.StreamIn(); i >= 0 {
			g.Add(keyed("In", jen.Id(params[i])))
		}
		if m.StreamOut() >= 0 {
			g.Add(keyed("Out", s.streamOut(m, results)))
		}
	})
}

// streamOut returns the stub.Out of the result stream, which is one of results.
func (s *service) streamOut(m *model.Method, results []string) jen.Code {
	i, kind := m.StreamOut(), "Bytes"
	if m.Results[i].Item != nil {
		kind = "Items"
	}
	return s.qual(stubPath, kind).Call(jen.Op("&").Id(results[i]))
}

// withoutStream returns the names of the results that travel as JSON.
func withoutStream(m *model.Method, results []string) []string {
	if i := m.StreamOut(); i >= 0 {
		return slices.Concat(results[:i], results[i+1:])
	}
	return results
}
