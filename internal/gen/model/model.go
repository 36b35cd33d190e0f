// Package model holds what the parser found in Go source: the annotated
// interfaces, with their Go types and retry policies. The generator and dogen
// explain read it, and package describe turns it into a description of the wire.
package model

import (
	"go/token"
	"go/types"
	"slices"
)

// Program is everything that one run found. If Diagnostics holds an error,
// the rest is incomplete and nothing may be written from it.
type Program struct {
	Packages    []*Package // only those that have an annotated interface
	Stale       []string   // dogen's own outputs whose source is gone or has no directive
	Diagnostics Diagnostics

	Vouched map[types.Object]bool // the type names and fields that //do:vouch has let through

	Fset    *token.FileSet      // holds the positions of the types below
	GoFiles map[string][]string // by import path, the files of Packages and of all that they import, without tests
}

// Package is a package with its test files. An external test package is a
// Package of its own.
type Package struct {
	Name  string
	Path  string
	Files []*File // by name, test files last

	// Taken holds the names that its files declare at the top level, whichever
	// build those files belong to. Old output is left out.
	Taken map[string]bool

	// Imported holds the names that imports have in those files.
	Imported map[string]bool

	// Copied is set if it is in the module cache or a vendor directory, where
	// nothing may be written.
	Copied bool
}

// File is a source file with at least one annotated interface.
type File struct {
	Path        string
	Constraint  string            // the expression of its //go:build line, if any
	ImportNames map[string]string // by path, the imports that it renames
	Interfaces  []*Interface
}

// Interface is an interface that gets a stub and a dispatcher.
type Interface struct {
	Name       string
	WireName   string // "cart.Cart", or what //do:name says
	Doc        string // without directives
	Pos        token.Position
	Type       *types.TypeName
	TypeParams []*types.TypeParam
	Object     bool      // it carries //do:object
	Methods    []*Method // in source order, embedded ones included
	Errors     []Error   // by wire name
}

// Method is a method of an Interface, declared or embedded.
type Method struct {
	Name     string
	Doc      string // without directives
	Pos      token.Position
	Func     *types.Func
	Params   []Value // without the context
	Results  []Value // without the error
	Variadic bool    // the last parameter, whose Type is a slice, is written with ...
	Policy   Policy
	Key      string // //do:key as a parameter's wire name and then field names, or ""
}

// Value is a parameter or a result.
type Value struct {
	Name     string // "" if it is unnamed or blank
	WireName string // "sku" or "arg0" for a parameter; "result" or "result2" for a result
	Type     types.Type
	Pos      token.Position

	// Stream is set for an io.Reader parameter, and for an io.ReadCloser or iter.Seq2
	// result. Its WireName is not on the wire, and other results do not count it.
	Stream bool
	Item   types.Type // of an iter.Seq2
}

// StreamIn returns the index of the method's stream parameter, or -1.
func (m *Method) StreamIn() int { return slices.IndexFunc(m.Params, isStream) }

// StreamOut returns the index of the method's stream result, or -1.
func (m *Method) StreamOut() int { return slices.IndexFunc(m.Results, isStream) }

// Streams reports whether the method has a stream in either direction.
func (m *Method) Streams() bool { return m.StreamIn() >= 0 || m.StreamOut() >= 0 }

func isStream(v Value) bool { return v.Stream }

// Error is a declared error: one that keeps its identity across the wire.
type Error struct {
	WireName string       // "ErrOutOfStock", or "io/fs.ErrNotExist" from another package
	Object   types.Object // a variable, a constant or a type name
	Type     types.Type   // for a type name T, whichever of T and *T is an error; otherwise nil
}
