package jsontype

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/shared/jsonrule"
)

// Field is a field of a struct, or of a struct that it embeds.
type Field struct {
	jsonrule.Member
	Var     *types.Var
	Path    []*types.Var
	Dropped string // why encoding/json leaves it out; "" if it does not
}

// Selector returns the field's name after those of the embedded fields, held
// in Path, that lead to it.
func (f Field) Selector() string {
	var b strings.Builder
	for _, embedded := range f.Path {
		b.WriteString(embedded.Name() + ".")
	}
	return b.String() + f.Var.Name()
}

// Fields returns the fields of a struct as encoding/json sees them, with
// embedded structs laid out in place. Fields that hold no data are omitted.
func Fields(s *types.Struct) []Field {
	fields := collect(s, nil, []*types.Struct{s})
	members := make([]jsonrule.Member, len(fields))
	for i, f := range fields {
		members[i] = f.Member
	}
	for i, hidden := range jsonrule.Hidden(members) {
		if hidden && fields[i].Treatment == jsonrule.Rest {
			fields[i].Dropped = "another field also takes the remaining members"
		} else if hidden {
			fields[i].Dropped = "another field is also named " + fields[i].Name
		}
	}
	return fields
}

func collect(s *types.Struct, path []*types.Var, open []*types.Struct) []Field {
	var fields []Field
	for i := range s.NumFields() {
		v := s.Field(i)
		inner, isStruct := Deref(v.Type()).Underlying().(*types.Struct)
		declared := jsonrule.Field{Name: v.Name(), Tag: reflect.StructTag(s.Tag(i)), Exported: v.Exported(), EmbedsStruct: isStruct && v.Embedded()}
		declared.IsStruct, declared.HoldsMembers = isStruct, holdsMembers(Deref(v.Type()))
		f := Field{Member: jsonrule.MemberOf(declared, len(path)), Var: v, Path: path}
		switch {
		case jsonrule.Bookkeeping(v.Name(), bareName(s.Field(0).Type())):
			continue
		case f.Treatment == jsonrule.Skipped:
			f.Dropped = `it is tagged json:"-"`
		case f.Treatment == jsonrule.Unexported:
			f.Dropped = "it is unexported"
		case f.Treatment == jsonrule.Inlined && slices.Contains(open, inner):
			f.Dropped = "it embeds itself"
		case f.Treatment == jsonrule.Inlined:
			fields = append(fields, collect(inner, append(slices.Clip(path), v), append(slices.Clip(open), inner))...)
			continue
		}
		if f.Dropped == "" || !holdsNothing(v) {
			fields = append(fields, f)
		}
	}
	return fields
}

// holdsNothing reports whether v is padding or a marker, such as a noCopy.
func holdsNothing(v *types.Var) bool {
	switch t := v.Type().Underlying().(type) {
	case *types.Struct:
		if t.NumFields() == 0 {
			return true
		}
	case *types.Array:
		if t.Len() == 0 {
			return true
		}
	}
	return v.Name() == "_"
}

// holdsMembers reports whether the option embed lets a field of type t take the
// members that no other field has.
func holdsMembers(t types.Type) bool {
	if m, ok := t.Underlying().(*types.Map); ok {
		return Is(m.Key(), types.IsString) && !Marshals(m.Key()) && Decoder(m.Key()) == nil
	}
	return types.Unalias(t).String() == "encoding/json/jsontext.Value"
}

func bareName(t types.Type) string {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		return named.Obj().Name()
	}
	return ""
}

// Deref returns what t points to, or t if it is no pointer.
func Deref(t types.Type) types.Type {
	if p, ok := t.Underlying().(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

// DerefAll follows every pointer from t. It stops at one that points to itself.
func DerefAll(t types.Type) types.Type {
	for seen := map[types.Type]bool{}; !seen[t]; t = Deref(t) {
		seen[t] = true
	}
	return t
}

// IsPointer reports whether a field is a pointer.
func IsPointer(v *types.Var) bool {
	_, ok := v.Type().Underlying().(*types.Pointer)
	return ok
}
