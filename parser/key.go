package parser

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/inherit"
	"github.com/dogen/dogen/internal/gen/jsontype"
	"github.com/dogen/dogen/internal/gen/model"
)

// key checks a //do:key, and returns it as the runtime reads it.
func (u *unit) key(param model.Value, key *inherit.Key) string {
	text := strings.Join(append([]string{param.WireName}, key.Fields...), ".")
	if err := checkKey(param.Type, param.WireName, key.Fields); err != nil {
		u.errorf(key.Pos, "//do:key %s: %v", text, err)
	}
	return text
}

// checkKey follows fields from t, the type of what path names. Both sides work
// the key out from the arguments, so each step must cross the wire.
func checkKey(t types.Type, path string, fields []string) error {
	t = jsontype.DerefAll(t)
	if isInvalid(t) {
		return nil // reported with the parameter
	}
	if len(fields) == 0 {
		if !isKey(t) {
			return fmt.Errorf("%s has type %s; name a string, an integer or an encoding.TextMarshaler", path, types.TypeString(t, (*types.Package).Name))
		}
		return nil
	}
	s, ok := t.Underlying().(*types.Struct)
	if !ok {
		return fmt.Errorf("%s is not a struct, so it has no field %s", path, fields[0])
	}
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, fields[0])
	field, ok := obj.(*types.Var)
	if !ok {
		return fmt.Errorf("%s has no exported field %s; name a field as Go spells it", path, fields[0])
	}
	path += "." + field.Name()
	if !jsontype.Marshals(t) && !slices.ContainsFunc(jsontype.Fields(s), func(f jsontype.Field) bool {
		return f.Dropped == "" && (f.Var == field || slices.Contains(f.Path, field))
	}) {
		return fmt.Errorf("JSON does not send %s, so the server would not see the key; name a field that is sent", path)
	}
	return checkKey(field.Type(), path, fields[1:])
}

func isKey(t types.Type) bool {
	if jsontype.Is(t, types.IsString|types.IsInteger) || jsontype.MarshalsText(t) {
		return true
	}
	_, generic := types.Unalias(t).(*types.TypeParam)
	terms := jsontype.Terms(t)
	return generic && len(terms) > 0 && !slices.ContainsFunc(terms, func(term types.Type) bool { return !isKey(term) })
}
