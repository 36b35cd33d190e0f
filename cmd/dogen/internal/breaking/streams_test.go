package breaking_test

import (
	"strings"
	"testing"

	"github.com/dogen/dogen/cmd/dogen/internal/breaking"
	"github.com/dogen/dogen/internal/gen/shape"
)

func TestStreams(t *testing.T) {
	bytes := &shape.Stream{}
	items := func(kind shape.Kind) *shape.Stream { return &shape.Stream{Item: &shape.Type{Kind: kind}} }
	version := func(m shape.Method) breaking.Version {
		m.Name = "Get"
		return breaking.Version{API: &shape.API{Services: []shape.Service{{Name: "shop.S", Methods: []shape.Method{m}}}}}
	}
	for name, c := range map[string]struct {
		old, now shape.Method
		rules    string
	}{
		"a stream moves":      {shape.Method{In: bytes}, shape.Method{In: &shape.Stream{Index: 1}}, ""},
		"an upload is added":  {shape.Method{}, shape.Method{In: bytes}, "stream-changed"},
		"a stream is gone":    {shape.Method{In: bytes, Out: bytes}, shape.Method{In: bytes}, "stream-changed"},
		"bytes become items":  {shape.Method{Out: bytes}, shape.Method{Out: items(shape.Bool)}, "stream-changed"},
		"items of a new type": {shape.Method{Out: items(shape.String)}, shape.Method{Out: items(shape.Bool)}, "type-changed"},
	} {
		findings, err := breaking.Compare(version(c.old), version(c.now))
		var rules []string
		for _, f := range findings {
			rules = append(rules, f.Rule)
		}
		if err != nil || strings.Join(rules, " ") != c.rules {
			t.Errorf("%s: got %+v, %v; want %q", name, findings, err, c.rules)
		}
	}
}
