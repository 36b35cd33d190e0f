package breaking

import (
	"regexp"
	"slices"

	"github.com/dogen/dogen/internal/gen/shape"
)

// qualified matches a name with its import path, inside a [shape.TypeID].
var qualified = regexp.MustCompile(`([^\s\[\](){},;*]+)\.([\pL\pN_]+)`)

// renamed reports whether two types that encode themselves are likely to be one.
// Their JSON is unknown, so it goes by their names and those of their type
// arguments. Each may have moved to another package, or have given up its name
// for another in the same package. Two types that one version has both of are not one.
func (c *comparison) renamed(before, after shape.TypeID) bool {
	b, a := string(before), string(after)
	return qualified.ReplaceAllString(b, "") == qualified.ReplaceAllString(a, "") &&
		slices.EqualFunc(qualified.FindAllStringSubmatch(b, -1), qualified.FindAllStringSubmatch(a, -1), func(b, a []string) bool {
			return b[0] == a[0] || (b[1] == a[1] || b[2] == a[2]) && !c.newNames[b[0]] && !c.oldNames[a[0]]
		})
}

// namesIn returns the qualified names of the Go types in an API. Its definitions lack
// those of map keys, of embedded marshalers and of type arguments.
func namesIn(api *shape.API) map[string]bool {
	names := map[string]bool{}
	var visit func(types ...*shape.Type)
	visit = func(types ...*shape.Type) {
		for _, t := range types {
			if t == nil {
				continue
			}
			for _, name := range qualified.FindAllString(string(t.ID), -1) {
				names[name] = true
			}
			visit(t.Key, t.Elem, t.Rest, t.Marshaler, t.Unmarshaler)
			for _, f := range t.Fields {
				visit(f.Type)
			}
		}
	}
	for _, def := range api.Types {
		visit(def.Type)
	}
	for _, s := range api.Services {
		for _, e := range s.Errors {
			visit(e.Fields)
		}
		for _, m := range s.Methods {
			for _, v := range slices.Concat(m.Params, m.Results) {
				visit(v.Type)
			}
			if m.Out != nil {
				visit(m.Out.Item)
			}
		}
	}
	return names
}
