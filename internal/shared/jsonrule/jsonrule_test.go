package jsonrule_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"testing"

	"github.com/dogen/dogen/internal/shared/jsonrule"
)

type left struct{ Tie, Deep, ByTag, OnlyLeft int }

type right struct {
	Tie   int
	Other int `json:"ByTag"`
}

type boxed struct{ N int }

type sample struct {
	left
	*right
	boxed   `json:"box"`
	Deep    int
	Renamed int `json:"renamed,omitzero"`
	Skipped int `json:"-"`
	Dash    int `json:"-,"` //nolint:staticcheck // The name is the case under test.
	private int
}

func TestMembersAreThoseOfEncodingJSON(t *testing.T) {
	value := sample{left{1, 2, 3, 4}, &right{5, 6}, boxed{7}, 8, 9, 10, 11, 12}
	var members []jsonrule.Member
	var values []reflect.Value
	var collect func(reflect.Value, int)
	collect = func(s reflect.Value, depth int) {
		for f, v := range s.Fields() {
			m := jsonrule.MemberOf(jsonrule.Field{Name: f.Name, Tag: f.Tag, Exported: f.IsExported(), EmbedsStruct: f.Anonymous}, depth)
			members, values = append(members, m), append(values, v)
			if m.Treatment == jsonrule.Inlined {
				collect(reflect.Indirect(v), depth+1)
			}
		}
	}
	collect(reflect.ValueOf(value), 0)

	got := map[string]any{}
	for i, hidden := range jsonrule.Hidden(members) {
		switch m, v := members[i], values[i]; {
		case hidden || m.Treatment != jsonrule.Sent:
		case v.CanInt():
			got[m.Name] = float64(v.Int())
		default:
			got[m.Name] = map[string]any{"N": float64(v.Field(0).Int())}
		}
	}
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	var want map[string]any
	if err := json.Unmarshal(text, &want); err != nil {
		t.Fatal(err)
	}
	if !maps.EqualFunc(got, want, reflect.DeepEqual) {
		t.Errorf("the rules give %v, and encoding/json %s", got, text)
	}
}
