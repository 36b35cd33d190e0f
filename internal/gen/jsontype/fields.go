package jsontype

import (
	"go/types"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// Field is a field of a struct, or of a struct that it embeds.
type Field struct {
	Var     *types.Var
	Name    string   // of its member in the JSON object
	Options []string // of its json tag, such as omitempty
	Path    []*types.Var
	Dropped string // why encoding/json leaves it out; "" if it does not

	tagged bool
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
	rivals := map[string][]*Field{}
	for i := range fields {
		if f := &fields[i]; f.Dropped == "" {
			rivals[f.Name] = append(rivals[f.Name], f)
		}
	}
	// Of the fields with one name, the shallowest wins, and then a tagged one.
	// In a tie all lose.
	for name, group := range rivals {
		for _, f := range group {
			if slices.ContainsFunc(group, func(rival *Field) bool { return rival != f && rival.rank() <= f.rank() }) {
				f.Dropped = "another field is also named " + name
			}
		}
	}
	return fields
}

func (f *Field) rank() int {
	if f.tagged {
		return 2 * len(f.Path)
	}
	return 2*len(f.Path) + 1
}

func collect(s *types.Struct, path []*types.Var, open []*types.Struct) []Field {
	var fields []Field
	for i := range s.NumFields() {
		v, tag := s.Field(i), reflect.StructTag(s.Tag(i)).Get("json")
		parts := strings.Split(tag, ",")
		f := Field{Var: v, Name: v.Name(), Options: parts[1:], Path: path, tagged: validName(parts[0])}
		if f.tagged {
			f.Name = parts[0]
		}
		inner, embedsStruct := Deref(v.Type()).Underlying().(*types.Struct)
		embedsStruct = embedsStruct && v.Embedded()
		switch {
		case bookkeeping(s, v):
			continue
		case tag == "-":
			f.Dropped = `it is tagged json:"-"`
		case embedsStruct && !f.tagged && slices.Contains(open, inner):
			f.Dropped = "it embeds itself"
		case embedsStruct && !f.tagged:
			fields = append(fields, collect(inner, append(slices.Clip(path), v), append(slices.Clip(open), inner))...)
			continue
		case !v.Exported() && !embedsStruct:
			f.Dropped = "it is unexported"
		}
		if f.Dropped == "" || !holdsNothing(v) {
			fields = append(fields, f)
		}
	}
	return fields
}

// validName mirrors encoding/json, which ignores any other name in a tag.
func validName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
	})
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

// bookkeeping reports whether v is a field that a protobuf compiler adds to
// every message.
func bookkeeping(s *types.Struct, v *types.Var) bool {
	switch v.Name() {
	case "XXX_NoUnkeyedLiteral", "XXX_unrecognized", "XXX_sizecache", "XXX_InternalExtensions":
		return true
	case "state", "sizeCache", "unknownFields", "extensionFields", "weakFields":
		state, ok := types.Unalias(s.Field(0).Type()).(*types.Named)
		return ok && state.Obj().Name() == "MessageState"
	}
	return false
}

// Deref returns what t points to, or t if it is no pointer.
func Deref(t types.Type) types.Type {
	if p, ok := t.Underlying().(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}
