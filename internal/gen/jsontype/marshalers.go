package jsontype

import (
	"go/types"
	"slices"

	"github.com/dogen/dogen/internal/shared/jsonrule"
)

// marshals checks a type's own encoding methods, and reports whether they
// settle the matter. If not, its structure is what crosses.
func (w *walk) marshals(t types.Type, at site) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Interface:
		return false
	}
	enc, dec := encoder(t, true), decoder(t)
	_, named := types.Unalias(t).(*types.Named)
	switch {
	case enc.name == "" && dec.name == "":
		return false
	case enc.name != encoder(t, at.addressable).name:
		w.refuse(t, at, "whose %s has a pointer receiver and is not called inside a map's value; store a pointer there", enc.name)
		return true
	case dec.name != "" && !named && !at.pointee:
		w.refuse(t, at, "whose embedded %s is not called on a struct without a name; declare it as a type", dec.name)
		return true
	case enc.name == "" || dec.name == "":
		return w.oneWay(t, at, enc.name+dec.name)
	}
	if !slices.Equal(enc.index, dec.index) {
		w.warn(t, at, "which %s but %s, so it may not read what it writes; declare both", enc.origin(t), dec.origin(t))
	}
	w.promoted(t, at, enc, dec)
	return true
}

// origin says how t comes by the method.
func (m method) origin(t types.Type) string {
	if len(m.index) == 0 {
		return "declares " + m.name
	}
	return "gets " + m.name + " from its embedded " + t.Underlying().(*types.Struct).Field(m.index[0]).Name()
}

// oneWay reports a type that has a method and lacks its inverse.
func (w *walk) oneWay(t types.Type, at site, has string) bool {
	_, scalar := t.Underlying().(*types.Basic)
	lacks, fatal := jsonrule.Inverse(has), jsonrule.NeedsInverse(has, scalar, Is(t, types.IsString))
	if fatal {
		w.refuse(t, at, "which has %s but no %s, so it would not arrive as sent; add %[2]s", has, lacks)
	} else {
		w.warn(t, at, "which has %s but no %s; check that it arrives as sent", has, lacks)
	}
	return fatal
}

// promoted checks a struct that gets its encoding from a field that it embeds,
// as struct{ time.Time; Name string } does. Only that field is sent.
func (w *walk) promoted(t types.Type, at site, enc, dec method) {
	outer := t
	for _, i := range dec.index {
		field := outer.Underlying().(*types.Struct).Field(i)
		if IsPointer(field) || types.IsInterface(field.Type()) {
			w.refuse(t, at, "whose %s would be called on its nil embedded %s; give that field a name", dec.name, field.Name())
			return
		}
		outer = field.Type()
	}
	outer = t
	var path []*types.Var
	for _, i := range enc.index {
		s := Deref(outer).Underlying().(*types.Struct)
		for other := range s.Fields() {
			if f := (Field{Var: other, Path: path}); other != s.Field(i) && !holdsNothing(other) && !w.vouchesForField(f.owner(t), other) {
				w.drop(t, at, f, "the "+enc.name+" of the embedded "+s.Field(i).Name()+" stands for the whole struct")
			}
		}
		outer, path = s.Field(i).Type(), append(path, s.Field(i))
	}
}

// mapKey checks the key of the map type m. encoding/json writes a key of a
// string kind as it is, prefers MarshalText for others, and always prefers
// UnmarshalText when it reads.
func (w *walk) mapKey(m, key types.Type, at site) {
	if _, ok := types.Unalias(key).(*types.TypeParam); ok {
		for _, term := range Terms(key) {
			if !MarshalsText(key) {
				w.mapKey(m, term, at)
			}
		}
		return
	}
	_, pointer := key.Underlying().(*types.Pointer)
	writes := find(key, false, jsonrule.MarshalText).name != ""
	reads := find(key, true, jsonrule.UnmarshalText).name != "" && !pointer && !types.IsInterface(key)
	switch {
	case key.Underlying() == types.Typ[types.Invalid]:
		w.structure(key, at)
	case Is(key, types.IsString):
		if reads {
			w.warn(m, at, "whose keys are written as plain strings but read with UnmarshalText; check that they arrive as sent")
		}
	case writes && reads, Is(key, types.IsInteger) && !writes && !reads:
	default:
		w.refuse(m, at, "whose keys JSON cannot carry; use strings, integers, or a type with MarshalText on its value and UnmarshalText on its pointer")
	}
}
