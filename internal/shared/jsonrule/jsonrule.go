// Package jsonrule states the rules by which encoding/json turns a struct's
// fields into an object's members, and picks a type's own methods. It depends on
// no representation of types, so the generator applies it to go/types and the
// runtime to reflect. The rules are those of the Go that compiles it; see [V2].
package jsonrule

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// Field is a struct's field as it is declared.
type Field struct {
	Name         string
	Tag          reflect.StructTag
	Exported     bool
	EmbedsStruct bool // it is an embedded struct, or an embedded pointer to one

	// These say what the option embed can do with its type, or with what that points to.
	IsStruct     bool
	HoldsMembers bool // it is a jsontext.Value, or a map whose keys are strings without methods
}

// Treatment is what encoding/json does with a field.
type Treatment int

// The treatments of a field.
const (
	Sent       Treatment = iota // it is a member, unless it is [Hidden]
	Inlined                     // its own fields are members, one level deeper
	Skipped                     // it is tagged json:"-"
	Unexported                  // it is left out because it is unexported
	Rest                        // it holds the members that no other field has, unless it is [Hidden]
)

// Member is what a field's declaration and tag say about its JSON.
type Member struct {
	Treatment Treatment
	Name      string
	Tagged    bool // the name comes from the tag
	Depth     int  // the number of inlined structs that it is within

	OmitEmpty, OmitZero, Quoted bool // the options omitempty, omitzero and string
	ExactCase                   bool // the option case:strict

	// Unusual is set if the tag may mean more than the name and the options
	// omitempty, omitzero and string, so that only encoding/json can apply it in full.
	Unusual bool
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
	embed := V2 && !m.Tagged && slices.Contains(options, "embed")
	if V2 {
		m.ExactCase = slices.Contains(options, "case:strict")
		m.Unusual = strings.ContainsAny(name, reserved) || slices.ContainsFunc(options, func(option string) bool {
			return option != "omitempty" && option != "omitzero" && option != "string"
		})
	}
	switch {
	case tag == "-":
		m.Treatment = Skipped
	case f.EmbedsStruct && !m.Tagged:
		m.Treatment = Inlined
	case !f.Exported && !f.EmbedsStruct:
		m.Treatment = Unexported
	case embed && f.IsStruct:
		m.Treatment = Inlined
	case embed && f.HoldsMembers:
		m.Treatment, m.Name = Rest, ""
	}
	return m
}

// reserved holds the characters that no name in a tag may have.
const reserved = "\\'\"`"

// validName mirrors encoding/json, which ignores any other name in a tag.
func validName(name string) bool {
	if V2 {
		return name != "" && !strings.ContainsAny(name, reserved)
	}
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
	})
}

// Bookkeeping reports whether a field is one that a protobuf compiler adds to every
// message. firstType is the bare name of the type of the struct's first field.
func Bookkeeping(field, firstType string) bool {
	switch field {
	case "XXX_NoUnkeyedLiteral", "XXX_unrecognized", "XXX_sizecache", "XXX_InternalExtensions":
		return true
	case "state", "sizeCache", "unknownFields", "extensionFields", "weakFields":
		return firstType == "MessageState"
	}
	return false
}

// Hidden reports, for each member of one object, whether it is left out because
// another has its name. The shallowest wins, and then a tagged one. In a tie all
// lose. Members that are [Sent] compete by name, and each [Rest] with all the others.
func Hidden(members []Member) []bool {
	byName := map[string][]int{}
	for i, m := range members {
		if m.Treatment == Sent || m.Treatment == Rest {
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
