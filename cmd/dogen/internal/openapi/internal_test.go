package openapi

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/internal/shared/wire"
)

func TestProblemsFollowTheWire(t *testing.T) {
	for code, status := range wire.Statuses {
		if !slices.ContainsFunc(failures, func(f failure) bool { return f.code == code && f.status == status }) {
			t.Errorf("%s with status %d is not described", code, status)
		}
	}
	described := new(writer).problem(shape.Service{})
	for field := range reflect.TypeFor[wire.Problem]().Fields() {
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
		if !slices.ContainsFunc(described.Properties, func(e entry[*schema]) bool { return e.name == name }) {
			t.Errorf("the member %s is not described", name)
		}
		if slices.Contains(described.Required, name) == optional {
			t.Errorf("the member %s: optional should be %v", name, optional)
		}
	}
}

func TestNamesAreLegalAndDistinct(t *testing.T) {
	cs := components[schema]{}
	for full, short := range map[string]string{
		"a/models.User":    "models.User",
		"b/models.User":    "models.User",
		"a/p.Box[[]*int]":  "p.Box[[]*int]",
		"p.Größe":          "p.Größe",
		"p.Grüße":          "p.Grüße",
		"p.Box[int]-Input": "p.Box[int]-Input",
	} {
		cs.get(func() *schema { return &schema{} }, short, full)
	}
	got := slices.Sorted(maps.Keys(cs.name("schemas")))
	want := []string{"a.models.User", "b.models.User", "p.Box_List_Ptr_int", "p.Box_int-Input", "p.Gr_e_2", "p.Gr_e_3"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
