// Package jsonrule states the rules by which encoding/json turns a struct's
// fields into an object's members. It depends on no representation of types, so
// the generator applies it to go/types and the runtime to reflect.
package jsonrule

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// The methods by which a type encodes and decodes itself. A type that has both
// kinds is encoded and decoded by those for JSON.
const (
	MarshalJSON   = "MarshalJSON"
	MarshalText   = "MarshalText"
	UnmarshalJSON = "UnmarshalJSON"
	UnmarshalText = "UnmarshalText"
)

// Field is a struct's field as it is declared.
type Field struct {
	Name         string
	Tag          reflect.StructTag
	Exported     bool
	EmbedsStruct bool // it is an embedded struct, or an embedded pointer to one
}

// Treatment is what encoding/json does with a field.
type Treatment int

// The treatments of a field.
const (
	Sent       Treatment = iota // it is a member, unless it is [Hidden]
	Inlined                     // its own fields are members, one level deeper
	Skipped                     // it is tagged json:"-"
	Unexported                  // it is left out because it is unexported
)

// Member is what a field's declaration and tag say about its JSON.
type Member struct {
	Treatment Treatment
	Name      string
	Tagged    bool // the name comes from the tag
	Depth     int  // the number of inlined structs that it is within

	OmitEmpty, OmitZero, Quoted bool // the options omitempty, omitzero and string
}

// MemberOf applies the rules to a field that is within depth inlined structs.
func MemberOf(f Field, depth int) Member {
	tag := f.Tag.Get("json")
	parts := strings.Split(tag, ",")
	name, options := parts[0], parts[1:]
	m := Member{
		Name: f.Name, Tagged: validName(name), Depth: depth,
		OmitEmpty: slices.Contains(options, "omitempty"),
		OmitZero:  slices.Contains(options, "omitzero"),
		Quoted:    slices.Contains(options, "string"),
	}
	if m.Tagged {
		m.Name = name
	}
	switch {
	case tag == "-":
		m.Treatment = Skipped
	case f.EmbedsStruct && !m.Tagged:
		m.Treatment = Inlined
	case !f.Exported && !f.EmbedsStruct:
		m.Treatment = Unexported
	}
	return m
}

// validName mirrors encoding/json, which ignores any other name in a tag.
func validName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
	})
}

// Hidden reports, for each member of one object, whether it is left out because
// another has its name. The shallowest wins, and then a tagged one. In a tie all
// lose. Only members that are [Sent] compete.
func Hidden(members []Member) []bool {
	byName := map[string][]int{}
	for i, m := range members {
		if m.Treatment == Sent {
			byName[m.Name] = append(byName[m.Name], i)
		}
	}
	hidden := make([]bool, len(members))
	for _, rivals := range byName {
		for _, i := range rivals {
			hidden[i] = slices.ContainsFunc(rivals, func(j int) bool { return j != i && members[j].rank() <= members[i].rank() })
		}
	}
	return hidden
}

func (m Member) rank() int {
	if m.Tagged {
		return 2 * m.Depth
	}
	return 2*m.Depth + 1
}
