package typescript

import (
	"fmt"
	"strings"

	"github.com/dogen/dogen/internal/gen/shape"
)

// A spelling is a Go type in TypeScript: the type of its values, and the WireType
// by which the client encodes and decodes them.
type spelling struct{ typ, wire string }

var leaves = map[shape.Kind]spelling{
	shape.Bool:       {"boolean", `"bool"`},
	shape.Float:      {"number", `"float"`},
	shape.String:     {"string", `"string"`},
	shape.Text:       {"string", `"text"`},
	shape.Bytes:      {"Uint8Array | null", `"bytes"`},
	shape.Time:       {"Rfc3339", `"time"`},
	shape.Duration:   {"Nanoseconds", `"int64"`},
	shape.BigInt:     {"Int64", `"bigint"`},
	shape.Number:     {"JsonNumber", `"number"`},
	shape.Raw:        {"Json", `"json"`},
	shape.Any:        {"Json", `"json"`},
	shape.TypeParam:  {"Json", `"json"`},
	shape.Custom:     {"Json", `"json"`},
	shape.Cause:      {"null", `"null"`},
	shape.Unsendable: {"null", `"null"`},
}

func (w *writer) declare(id shape.TypeID) declaration {
	def := w.api.Types[id]
	s := w.spell(def.Type, "")
	if w.pointsToItself(def.Type) {
		s = leaves[shape.Unsendable] // TypeScript refuses type P = P | null, and JSON has only its nil
	}
	isStruct := def.Type.Kind == shape.Struct && def.Type.Marshaler == nil && def.Type.Unmarshaler == nil
	return declaration{Name: w.names[id], Doc: def.Source.Doc, Type: s.typ, Wire: s.wire, Interface: isStruct}
}

func (w *writer) pointsToItself(t *shape.Type) bool {
	seen := map[*shape.Type]bool{}
	for ; t.Kind == shape.Pointer && !seen[t]; t = w.api.Resolve(t.Elem) {
		seen[t] = true
	}
	return seen[t]
}

// spell spells a type whose first line is indented by indent.
func (w *writer) spell(t *shape.Type, indent string) spelling {
	s, received := w.spellAs(t.As(shape.Decoded), indent), t.As(shape.Encoded)
	if t.Marshaler == nil && t.Unmarshaler == nil {
		return s
	}
	return oneWay(s, w.spellAs(received, indent))
}

// oneWay spells a type that a server reads in one form and writes in another.
func oneWay(sent, received spelling) spelling {
	if sent == received {
		return sent
	}
	return spelling{union(sent.typ, received.typ), fmt.Sprintf(`["oneWay", %s, %s]`, sent.wire, received.wire)}
}

// spellAs spells a type whatever its marshalers.
func (w *writer) spellAs(t *shape.Type, indent string) spelling {
	var elem spelling
	if t.Elem != nil {
		elem = w.spell(t.Elem, indent)
	}
	switch t.Kind {
	case shape.Named:
		w.used[t.ID] = true
		return spelling{w.names[t.ID], fmt.Sprintf(`["named", () => wire%s]`, w.names[t.ID])}
	case shape.Int, shape.Uint:
		s := spelling{"number", fmt.Sprintf(`"%s%d"`, t.Kind, t.Bits)}
		if t.Bits == 64 {
			s.typ = "Int64"
		}
		return s
	case shape.Pointer:
		return pointerTo(elem)
	case shape.Slice:
		return spelling{arrayOf(elem.typ) + " | null", fmt.Sprintf(`["slice", %s]`, elem.wire)}
	case shape.Array:
		return spelling{arrayOf(elem.typ), fmt.Sprintf(`["array", %s, %d]`, elem.wire, t.Len)}
	case shape.Map:
		return spelling{fmt.Sprintf("{ [key: string]: %s } | null", elem.typ), fmt.Sprintf(`["map", %s]`, elem.wire)}
	case shape.Struct:
		return w.spellStruct(t, indent)
	}
	return leaves[t.Kind]
}

func (w *writer) spellStruct(t *shape.Type, indent string) spelling {
	if len(t.Fields) == 0 && t.Rest == nil {
		return spelling{"{ [key: string]: never }", `["struct", []]`}
	}
	inner := indent + "  "
	var typ, wire strings.Builder
	for _, f := range t.Fields {
		s := w.spellField(f, inner)
		optional, absence := "", ""
		if f.ViaPointer {
			optional, absence = "?", `, "embedded"`
		} else if f.OmitZero || f.OmitEmpty {
			optional, absence = "?", `, "omitted"`
		}
		fmt.Fprintf(&typ, "%s%s%s%s: %s;\n", docComment(inner, f.Source.Doc), inner, property(f.Name), optional, s.typ)
		fmt.Fprintf(&wire, "%s[%s, %s%s],\n", inner, quote(f.Name), s.wire, absence)
	}
	rest := ""
	if t.Rest != nil {
		// An index signature must fit the fields too, so the type of the others is checked as they are sent.
		fmt.Fprintf(&typ, "%s[other: string]: unknown;\n", inner)
		rest = ", " + w.spell(t.Rest, indent).wire
	}
	return spelling{
		fmt.Sprintf("{\n%s%s}", &typ, indent),
		fmt.Sprintf("[\"struct\", [\n%s%s]%s]", &wire, indent, rest),
	}
}

// spellField applies the option string, in each direction that has no marshaler.
func (w *writer) spellField(f shape.Field, indent string) spelling {
	if !f.Quoted {
		return w.spell(f.Type, indent)
	}
	if f.Type.Kind == shape.Pointer {
		return pointerTo(w.spellField(shape.Field{Type: f.Type.Elem, Quoted: true}, indent))
	}
	quoted := func(s spelling) spelling { return spelling{s.typ, fmt.Sprintf(`["quoted", %s]`, s.wire)} }
	switch scalar := w.api.Resolve(f.Type); {
	case scalar.Marshaler != nil:
		return oneWay(quoted(w.spellAs(scalar, indent)), w.spellAs(scalar.Marshaler, indent))
	case scalar.Unmarshaler != nil:
		return oneWay(w.spellAs(scalar.Unmarshaler, indent), quoted(w.spellAs(scalar, indent)))
	}
	return quoted(w.spell(f.Type, indent))
}

func pointerTo(elem spelling) spelling {
	return spelling{union(elem.typ, "null"), fmt.Sprintf(`["pointer", %s]`, elem.wire)}
}

func union(a, b string) string {
	if a == b || strings.HasSuffix(a, " | "+b) {
		return a
	}
	return a + " | " + b
}

func arrayOf(elem string) string {
	if strings.Contains(elem, "|") {
		return "(" + elem + ")[]"
	}
	return elem + "[]"
}
