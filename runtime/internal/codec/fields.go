package codec

import (
	"encoding/json"
	"reflect"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/dogen/dogen/internal/shared/jsonrule"
)

// A structPlan is the part of a plan that only a struct has.
type structPlan struct {
	fields   []field        // those that are sent, with inlined structs laid out in place
	rest     *field         // takes the members that no field has, or is nil
	byName   map[string]int // into fields
	byFolded map[string]int
	// private holds the indexes of the unexported fields, if no field is sent.
	private []int
}

// A field is one member of a struct's object.
type field struct {
	jsonrule.Member
	*plan
	goName string
	index  int

	via        []int // the indexes of the inlined structs that lead to it
	viaPointer bool  // one of those is a pointer

	written   string // its name as the encoder writes it: ,"name":
	canonical string // its name as a fingerprint has it
	order     uint64 // see [member]

	quoted reflect.Type // a struct that gives encoding/json the option string, if that applies
}

func (made planner) planStruct(p *plan) form {
	c := collector{made: made}
	c.collect(p.typ, nil, []reflect.Type{p.typ})
	members := make([]jsonrule.Member, len(c.fields))
	for i, f := range c.fields {
		members[i] = f.Member
	}
	p.byName, p.byFolded = map[string]int{}, map[string]int{}
	for i, hidden := range jsonrule.Hidden(members) {
		f := c.fields[i]
		for n := range f.via {
			f.viaPointer = f.viaPointer || p.typ.FieldByIndex(f.via[:n+1]).Type.Kind() == reflect.Pointer
		}
		switch {
		case hidden:
		case f.Treatment == jsonrule.Rest:
			p.rest = &f
		default:
			folded := string(fold(nil, []byte(f.Name)))
			if _, taken := p.byFolded[folded]; taken {
				c.unusual = true // which of the two a third spelling goes to depends on the Go
			} else if !f.ExactCase {
				p.byFolded[folded] = len(p.fields)
			}
			p.byName[f.Name] = len(p.fields)
			p.fields = append(p.fields, f)
		}
	}
	if len(c.fields) == 0 {
		p.private = privateFields(p.typ)
	}
	if c.unusual {
		return asUnusualStruct
	}
	return asStruct
}

// A collector finds the fields of a struct, and of those that it inlines.
type collector struct {
	made    planner
	fields  []field
	inlined []reflect.Type
	unusual bool
}

func (c *collector) collect(t reflect.Type, via []int, open []reflect.Type) {
	for f := range t.Fields() {
		inner := derefUnnamed(f.Type)
		isStruct := inner.Kind() == reflect.Struct
		m := jsonrule.MemberOf(jsonrule.Field{
			Name: f.Name, Tag: f.Tag, Exported: f.IsExported(),
			EmbedsStruct: f.Anonymous && isStruct, IsStruct: isStruct, HoldsMembers: c.holdsMembers(inner),
		}, len(via))
		switch m.Treatment {
		case jsonrule.Skipped, jsonrule.Unexported:
			continue
		case jsonrule.Inlined:
			c.unusual = c.unusual || slices.Contains(c.inlined, inner)
			c.inlined = append(c.inlined, inner)
			if !slices.Contains(open, inner) {
				c.collect(inner, append(slices.Clip(via), f.Index[0]), append(slices.Clip(open), inner))
			}
		default:
			c.unusual = c.unusual || !f.IsExported() // an embedded struct with a name in its tag
			c.fields = append(c.fields, newField(f, m, c.made.planOf(f.Type), via))
		}
		c.unusual = c.unusual || m.Unusual
	}
}

func (c *collector) holdsMembers(t reflect.Type) bool {
	return t == reflect.TypeFor[json.RawMessage]() ||
		t.Kind() == reflect.Map && t.Key().Kind() == reflect.String && !c.made.planOf(t.Key()).hasMethods()
}

func derefUnnamed(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer && t.Name() == "" {
		return t.Elem()
	}
	return t
}

func newField(declared reflect.StructField, m jsonrule.Member, p *plan, via []int) field {
	name := []byte(m.Name)
	written, _ := appendString([]byte(","), m.Name) // a name that is not UTF-8 then matches nothing
	f := field{
		Member: m, plan: p, goName: declared.Name, via: via, index: declared.Index[0],
		written: string(written) + ":", canonical: string(appendCanonical(nil, name)), order: orderOf(name),
	}
	if m.Quoted && isScalar(derefUnnamed(p.typ).Kind()) {
		f.quoted = reflect.StructOf([]reflect.StructField{{Name: "V", Type: p.typ, Tag: `json:",string"`}})
	}
	return f
}

func privateFields(t reflect.Type) (indexes []int) {
	for f := range t.Fields() {
		if !f.IsExported() && !jsonrule.Bookkeeping(f.Name, t.Field(0).Type.Name()) {
			indexes = append(indexes, f.Index[0])
		}
	}
	return indexes
}

// in returns the field's value within a struct. It is invalid past a nil pointer.
func (f *field) in(v reflect.Value) reflect.Value {
	for _, i := range f.via {
		if v = reflect.Indirect(v.Field(i)); !v.IsValid() {
			return v
		}
	}
	return v.Field(f.index)
}

func (p *structPlan) fieldsAndRest() []field {
	if p.rest == nil {
		return p.fields
	}
	return append(slices.Clip(p.fields), *p.rest)
}

// find returns the index of the field that a member goes to: the one with its name,
// or else one whose name differs only in case.
func (p *structPlan) find(name []byte) (int, bool) {
	if i, ok := p.byName[string(name)]; ok {
		return i, true
	}
	i, ok := p.byFolded[string(fold(make([]byte, 0, 64), name))]
	return i, ok
}

// fold appends a form of name that two names share if [bytes.EqualFold] holds.
func fold(out, name []byte) []byte {
	for len(name) > 0 {
		r, size := utf8.DecodeRune(name)
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		out, name = utf8.AppendRune(out, least), name[size:]
	}
	return out
}
