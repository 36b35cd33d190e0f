package model

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
)

// Diagnostic says where something is wrong, what, and what to write instead.
type Diagnostic struct {
	Pos     token.Position
	Message string
	Warning bool // it does not stop generation
}

func (d Diagnostic) String() string {
	if d.Warning {
		return fmt.Sprintf("%v: warning: %s", d.Pos, d.Message)
	}
	return fmt.Sprintf("%v: %s", d.Pos, d.Message)
}

// Diagnostics collects the diagnostics of a run.
type Diagnostics []Diagnostic

// Errorf adds an error.
func (ds *Diagnostics) Errorf(pos token.Position, format string, args ...any) {
	*ds = append(*ds, Diagnostic{Pos: pos, Message: fmt.Sprintf(format, args...)})
}

// Warnf adds a warning.
func (ds *Diagnostics) Warnf(pos token.Position, format string, args ...any) {
	*ds = append(*ds, Diagnostic{Pos: pos, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Failed reports whether any of them is an error.
func (ds Diagnostics) Failed() bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool { return !d.Warning })
}

// Sorted returns them in source order, each once.
func (ds Diagnostics) Sorted() Diagnostics {
	return slices.Compact(slices.SortedFunc(slices.Values(ds), func(a, b Diagnostic) int {
		return cmp.Or(
			cmp.Compare(a.Pos.Filename, b.Pos.Filename),
			cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Column, b.Pos.Column),
			cmp.Compare(a.Message, b.Message),
		)
	}))
}
