package breaking

import (
	"fmt"
	"strings"

	"github.com/dogen/dogen/internal/gen/shape"
)

// A walk compares, to any depth, the types of a method's arguments, of its
// results, or of a declared error.
type walk struct {
	*comparison
	affects   string
	arguments bool // the values travel to the server, and not from it
	stored    bool // the ledger holds the arguments' fingerprint, or the outcome

	oldRejects, newRejects bool // the method has unknown=reject

	seen map[visit]bool
}

// A visit holds resolved types, since one without a name has no ID to tell it by.
type visit struct {
	before, after *shape.Type
	at            place
}

// types compares the two types of what is declared at a place.
func (w *walk) types(before, after *shape.Type, what string, at place) {
	b, a := w.before.API.Resolve(before), w.after.API.Resolve(after)
	if before.Kind == shape.Named && after.Kind == shape.Named {
		was, is := w.before.API.Types[before.ID], w.after.API.Types[after.ID]
		// What changed is the type's own declaration, unless another type took its place.
		same := was.Source.Name == is.Source.Name && w.renamed(before.ID, after.ID)
		if same && !strings.Contains(string(after.ID), "[") || b.Kind == shape.Struct && a.Kind == shape.Struct {
			what, at = is.Names[0], w.within(at, was.Source, is.Source)
		}
	}
	if before.Kind == shape.Named || after.Kind == shape.Named {
		v := visit{b, a, at}
		if w.seen[v] {
			return
		}
		if w.seen == nil {
			w.seen = map[visit]bool{}
		}
		w.seen[v] = true
	}
	w.encodings(b.As(shape.Encoded), a.As(shape.Encoded), what, at)
	if b.As(shape.Decoded) != b.As(shape.Encoded) || a.As(shape.Decoded) != a.As(shape.Encoded) {
		w.encodings(b.As(shape.Decoded), a.As(shape.Decoded), what, at)
	}
}

func (w *walk) encodings(b, a *shape.Type, what string, at place) {
	change := fmt.Sprintf("%s changes from %s to %s", what, spell(w.before.API, b), spell(w.after.API, a))
	b, a = asInteger(b), asInteger(a)
	switch {
	case isInteger(b) && isInteger(a), b.Kind == shape.Float && a.Kind == shape.Float:
		w.numbers(b, a, change, at)
	case b.Kind != a.Kind || b.Len != a.Len, (b.Kind == shape.Text || b.Kind == shape.Custom) && !w.renamed(b.ID, a.ID):
		w.typeChanged(change, at)
	case b.Kind == shape.Struct:
		w.members(b.Fields, a.Fields, what, at)
		if b.Rest != nil && a.Rest != nil {
			w.types(b.Rest, a.Rest, "any other member of "+what, at)
		} else if b.Rest != nil {
			w.memberGone("the field that holds the other members of "+what, at)
		}
	case b.Kind == shape.Map:
		w.types(b.Key, a.Key, "a key of "+what, at)
		w.types(b.Elem, a.Elem, "an element of "+what, at)
	case b.Elem != nil:
		w.types(b.Elem, a.Elem, when(b.Kind != shape.Pointer, "an element of ")+what, at)
	}
}

const addBeside = "add a member, parameter or result of the new type, and fill both until every caller and server is new"

func (w *walk) typeChanged(change string, at place) {
	w.report(Finding{
		Rule: "type-changed", Change: change, Harms: storedIf(w.stored, OldCallers, NewCallers),
		How: "a value that the other version wrote is misread, or " + w.undecodable(), SafeWay: addBeside,
	}, w.affects, at)
}

func (w *walk) undecodable() string {
	return either(w.arguments, "the call is refused", "the caller cannot read the outcome of a call that ran")
}

// numbers reports values that the reader lacks. An integer argument may widen: like
// a new parameter, a new value is refused by an old server, and nothing runs.
func (w *walk) numbers(b, a *shape.Type, change string, at place) {
	f := Finding{Rule: "type-narrowed", Change: change, How: "if a value does not fit, " + w.undecodable(), SafeWay: addBeside}
	float := b.Kind == shape.Float
	if float {
		f.How = "the narrower version rounds a value, with no error"
	}
	switch {
	case !holds(a, b) && w.arguments:
		f.Harms = storedIf(w.stored && float, OldCallers)
	case !holds(a, b):
		f.Harms = storedIf(w.stored, NewCallers)
	case !holds(b, a) && !w.arguments:
		f.Rule, f.Harms, f.SafeWay = "type-widened", []Party{OldCallers}, "return no value outside the old range until every caller is new"
	case !holds(b, a) && float:
		f.Rule, f.Harms = "type-widened", storedIf(w.stored, NewCallers)
	default:
		return
	}
	w.report(f, w.affects, at)
}

// asInteger returns the int64 that a duration is in JSON, and any other type as it is.
func asInteger(t *shape.Type) *shape.Type {
	if t.Kind == shape.Duration {
		return &shape.Type{Kind: shape.Int, Bits: 64}
	}
	return t
}

func isInteger(t *shape.Type) bool { return t.Kind == shape.Int || t.Kind == shape.Uint }

// holds reports whether one type of number has every value of another.
func holds(wide, narrow *shape.Type) bool {
	return wide.Kind == narrow.Kind && wide.Bits >= narrow.Bits || wide.Kind == shape.Int && wide.Bits > narrow.Bits
}

// spell writes a type for a message, much as Go does.
func spell(api *shape.API, t *shape.Type) string {
	switch t.Kind {
	case shape.Named:
		if def := api.Types[t.ID]; def.Type.Kind == shape.Struct || def.Type.Elem != nil {
			return def.Names[0]
		}
		return spell(api, api.Resolve(t))
	case shape.Int, shape.Uint, shape.Float:
		return fmt.Sprint(t.Kind, t.Bits)
	case shape.Bytes:
		return "[]byte"
	case shape.Pointer:
		return "*" + spell(api, t.Elem)
	case shape.Slice:
		return "[]" + spell(api, t.Elem)
	case shape.Array:
		return fmt.Sprintf("[%d]%s", t.Len, spell(api, t.Elem))
	case shape.Map:
		return fmt.Sprintf("map[%s]%s", spell(api, t.Key), spell(api, t.Elem))
	case shape.Text:
		return "the text of " + string(t.ID)
	case shape.Custom:
		return "the JSON of " + string(t.ID)
	}
	return string(t.Kind)
}
