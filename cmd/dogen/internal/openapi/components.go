package openapi

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A component is a part of the document that others refer to by name.
type component[V any] struct {
	value *V
	names []string // ever longer: models.User, shop/models.User, example.com/shop/models.User
	ref   string   // known once all components are
}

func (c *component[V]) MarshalText() ([]byte, error) { return []byte(c.ref), nil }

// components holds those of one kind by their longest names.
type components[V any] map[string]*component[V]

// get returns a component, and has build make it if it is new. A build that
// reaches its own component, as a recursive type's does, gets it unfinished.
func (cs components[V]) get(build func() *V, names ...string) *component[V] {
	full := names[len(names)-1]
	if cs[full] == nil {
		cs[full] = &component[V]{names: names}
		cs[full].value = build()
	}
	return cs[full]
}

// name names the components of a section. Those that want the same name all
// move on to their next, so no name depends on which was met first.
func (cs components[V]) name(section string) map[string]*V {
	named := map[string]*V{}
	waiting := slices.Sorted(maps.Keys(cs))
	for round := 0; len(waiting) > 0; round++ {
		rivals := map[string][]string{}
		for i, full := range waiting {
			name := legal(full) + "_" + strconv.Itoa(round+i) // their names differ only in what is not legal
			if names := cs[full].names; round < len(names) {
				name = legal(names[round])
			}
			rivals[name] = append(rivals[name], full)
		}
		waiting = nil
		for name, group := range rivals {
			if c := cs[group[0]]; len(group) == 1 && named[name] == nil {
				named[name], c.ref = c.value, "#/components/"+section+"/"+name
			} else {
				waiting = append(waiting, group...)
			}
		}
		slices.Sort(waiting)
	}
	return named
}

var (
	spelled = strings.NewReplacer("[]", "List_", "*", "Ptr_", "]-", "-", "/", ".")
	illegal = regexp.MustCompile(`[^a-zA-Z0-9.-]+`)
)

// legal spells a name with the characters that OpenAPI allows: Page[[]cart.Item]
// becomes Page_List_cart.Item.
func legal(name string) string {
	return strings.TrimSuffix(illegal.ReplaceAllString(spelled.Replace(name), "_"), "_")
}
