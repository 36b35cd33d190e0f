// Package shape is a plain description of what services send and receive: their
// methods, retry policies and errors, and the JSON of every value. Package
// describe builds it from Go source, and whatever speaks of the wire, such as the
// OpenAPI document, is made from it alone.
//
// It is a tree of plain data. A named Go type is defined once, in [API.Types],
// and is referred to by its ID, so a recursive type makes no cycle.
//
// Comments, positions and the Go names of fields are kept in each part's [Source],
// which is left out when an API is encoded as JSON. Two APIs with the same JSON
// thus behave alike. The reverse does not hold, since renaming a Go type changes
// its ID: to see past that, compare what [API.Resolve] returns.
package shape

import (
	"go/token"

	"github.com/dogen/dogen/internal/shared/policy"
)

// API is a set of services, and the named types that they reach.
type API struct {
	Services []Service // in source order; those of two packages may share a name
	Types    map[TypeID]*Definition
}

// Source says how a part of an API is written in Go. None of it crosses the wire.
type Source struct {
	Name string // "" if it has none; for a service, with its import path
	Doc  string // the doc comment, without directives
	Pos  token.Position
}

// Service is an annotated interface.
type Service struct {
	Name    string // on the wire, such as "cart.Cart"
	Object  bool   // it carries //do:object, so each call names an object
	Methods []Method
	Errors  []Error // by name
	Source  Source  `json:"-"`
}

// Method is a method of a service.
type Method struct {
	Name    string
	Params  []Value // the members of a request; a Go stub leaves out those that are zero
	Results []Value // the members of a reply
	Policy  policy.Policy
	Key     *Key // nil without //do:key

	// In is the method's stream parameter, and Out its stream result, if it has them.
	// Neither is among Params or Results.
	In  *Stream `json:",omitzero"`
	Out *Stream `json:",omitzero"`

	Source Source `json:"-"`
}

// Streams reports whether the method has a stream in either direction.
func (m *Method) Streams() bool { return m.In != nil || m.Out != nil }

// Stream is a parameter or result that is sent piece by piece.
type Stream struct {
	Item   *Type  `json:",omitzero"` // nil for a stream of bytes, which a parameter always is
	Index  int    `json:"-"`         // how many of Params, or of Results, come before it in Go
	Source Source `json:"-"`
}

// Value is a parameter or a result.
type Value struct {
	Name   string // on the wire, such as "sku" or "result2"
	Type   *Type
	Source Source `json:"-"`
}

// Key is the part of a method's arguments that //do:key makes its idempotency key.
type Key struct {
	// Path is a parameter's name, and then the names of the members that lead to
	// the key. If Opaque is set, it passes through a type that encodes itself, so
	// that the key's place in the JSON is unknown, and it holds Go names from there.
	Path   []string
	Opaque bool

	Type   *Type  // a String, an Int, a Uint, a Text or a TypeParam
	Source Source `json:"-"` // its Name is as the directive has it, such as "order.ID"
}

// Error is a declared error: one that keeps its identity across the wire.
type Error struct {
	Name   string // on the wire, such as "ErrOutOfStock" or "io/fs.ErrNotExist"
	Fields *Type  // what an error type sends; nil for a sentinel value
	Source Source `json:"-"`
}
