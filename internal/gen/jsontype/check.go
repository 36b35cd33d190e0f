// Package jsontype says what encoding/json does with a Go type: which fields
// it sends, and what it would refuse, drop or alter.
package jsontype

import (
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// Checker checks types. It skips those in which it has already found nothing.
type Checker struct {
	home    string
	passed  map[visit]bool
	vouches map[string]bool // by name; true once a check has met it
	vouched map[types.Object]bool
}

// NewChecker returns a Checker whose messages are read in the package with the
// import path home.
func NewChecker(home string) *Checker {
	return &Checker{home: home, passed: map[visit]bool{}, vouches: map[string]bool{}, vouched: map[types.Object]bool{}}
}

// Check checks the type of a parameter or result declared at pos.
func (c *Checker) Check(t types.Type, pos token.Pos) []Finding {
	return c.check(t, site{pos: pos, addressable: true, pointee: true})
}

// CheckError checks a declared error's type, whose own fields of type error
// travel as text.
func (c *Checker) CheckError(t types.Type, pos token.Pos) []Finding {
	return c.check(Deref(t), site{pos: pos, addressable: true, pointee: true, errorFields: true})
}

func (c *Checker) check(t types.Type, at site) []Finding {
	w := &walk{Checker: c, seen: map[visit]bool{}}
	w.value(t, at)
	if len(w.findings) == 0 {
		maps.Copy(c.passed, w.seen)
	}
	return w.findings
}

// site is where in a value a type is met.
type site struct {
	path        string // such as "Order.Items[]"; "" at the top
	pos         token.Pos
	depth       int
	addressable bool // encoding/json can call a pointer's methods when it encodes
	pointee     bool // it is reached directly through a pointer
	errorFields bool
	foreign     string // the nearest field on the path that another package declares
}

// visit identifies what has been checked.
type visit struct {
	t                        types.Type
	addressable, errorFields bool
}

// maxDepth stops a generic type that instantiates itself without end, which
// does not compile.
const maxDepth = 500

type walk struct {
	*Checker
	seen     map[visit]bool
	findings []Finding
	endless  bool
}

func (w *walk) value(t types.Type, at site) {
	if w.endless || w.vouchesForType(t) {
		return
	}
	if at.depth > maxDepth {
		w.endless = true
		w.findings = append(w.findings, Finding{Message: "its type is nested without end; give it a fixed depth", Cause: w.name(t)})
		return
	}
	switch u := types.Unalias(t).(type) {
	case *types.TypeParam:
		if key := (visit{t: u}); !w.seen[key] {
			w.seen[key] = true
			for _, term := range Terms(u) {
				w.value(term, w.into(t, at, "", at.addressable))
			}
		}
		return
	case *types.Named:
		// An interface is reported wherever it stands; it has no parts to repeat.
		if key := (visit{u, at.addressable, at.errorFields}); !types.IsInterface(u) {
			if w.seen[key] || w.passed[key] {
				return
			}
			w.seen[key] = true
		}
	}
	if !w.marshals(t, at) {
		w.structure(t, at)
	}
}

// structure checks a type that encoding/json takes apart by reflection.
func (w *walk) structure(t types.Type, at site) {
	switch u := t.Underlying().(type) {
	case *types.Basic:
		switch {
		case u.Kind() == types.Invalid:
			if named, ok := t.(interface{ Obj() *types.TypeName }); ok {
				at.pos = named.Obj().Pos()
			}
			message := strings.TrimSpace(at.path + " has a type that does not compile")
			w.findings = append(w.findings, Finding{Message: message, Cause: fmt.Sprint(at.pos), Depth: at.depth, Broken: at.pos})
		case u.Kind() == types.UnsafePointer:
			w.refuse(t, at, "which means nothing in another process; send the data that it points to")
		case u.Info()&types.IsComplex != 0:
			w.refuse(t, at, "which JSON cannot hold; use two floats")
		}
	case *types.Pointer:
		inner := at
		inner.addressable, inner.pointee, inner.depth = true, true, at.depth+1
		w.value(u.Elem(), inner)
	case *types.Slice:
		w.value(u.Elem(), w.into(t, at, "[]", true))
	case *types.Array:
		w.value(u.Elem(), w.into(t, at, "[]", at.addressable))
	case *types.Map:
		w.mapKey(t, u.Key(), at)
		w.value(u.Elem(), w.into(t, at, "[]", false))
	case *types.Struct:
		w.fields(t, u, at)
	case *types.Chan:
		w.refuse(t, at, "and a channel cannot be sent; use a slice, or return an iter.Seq2[T, error]")
	case *types.Signature:
		if isIterator(u) {
			w.refuse(t, at, "and an iterator is sent only as a result of its own; return an iter.Seq2[T, error], or use a slice")
		} else {
			w.refuse(t, at, "and a function cannot be sent; use plain data")
		}
	case *types.Interface:
		switch {
		case u.NumMethods() == 0:
		case isStream(t):
			w.refuse(t, at, streamAdvice)
		case types.Identical(t, errorType):
			w.refuse(t, at, "which crosses only as a method's last result; use a string")
		default:
			w.refuse(t, at, "an interface with methods, which the other side cannot rebuild; use a concrete type")
		}
	}
}

const streamAdvice = "which cannot be sent here; use []byte, an io.Reader parameter of its own, or an io.ReadCloser result"

// isIterator reports whether a function takes only a yield function.
func isIterator(f *types.Signature) bool {
	if f.Params().Len() != 1 || f.Results().Len() != 0 {
		return false
	}
	yield, ok := f.Params().At(0).Type().Underlying().(*types.Signature)
	return ok && yield.Results().Len() == 1 && Is(yield.Results().At(0).Type(), types.IsBoolean)
}

func (w *walk) fields(t types.Type, s *types.Struct, at site) {
	var sent, dropped []Field
	vouched := false
	for _, f := range Fields(s) {
		switch {
		case w.vouchesForField(f.owner(t), f.Var):
			vouched = true
		case f.Dropped == "":
			sent = append(sent, f)
		default:
			dropped = append(dropped, f)
		}
	}
	if len(sent) == 0 && len(dropped) > 0 && !vouched {
		if isStream(t) {
			w.refuse(t, at, streamAdvice)
		} else {
			w.refuse(t, at, "of which JSON would send nothing (%s: %s); use a type with exported fields, or with MarshalJSON and UnmarshalJSON",
				dropped[0].Selector(), dropped[0].Dropped)
		}
		return
	}
	for _, f := range dropped {
		w.drop(t, at, f, f.Dropped)
	}
	for _, f := range sent {
		inner := w.intoField(t, at, f)
		steps := append(slices.Clip(f.Path), f.Var)
		switch i := slices.IndexFunc(steps, func(v *types.Var) bool { return IsPointer(v) && !v.Exported() }); {
		case i >= 0:
			w.report(false, inner, fieldCause(t, f), inner.foreign, inner.path,
				" is behind an embedded pointer to the unexported "+steps[i].Name()+", which JSON cannot allocate; embed it by value")
		case at.errorFields && len(f.Path) == 0 && types.Identical(f.Var.Type(), errorType):
		default:
			w.value(f.Var.Type(), inner)
		}
	}
}

// into returns the site of a part of t.
func (w *walk) into(t types.Type, at site, step string, addressable bool) site {
	path := at.path
	if _, named := t.(interface{ Obj() *types.TypeName }); path == "" && named {
		path = w.name(t)
	}
	if path != "" || step != "[]" {
		path = strings.TrimPrefix(path+step, ".")
	}
	return site{path: path, pos: at.pos, depth: at.depth + 1, addressable: addressable, foreign: at.foreign}
}

func (w *walk) intoField(t types.Type, at site, f Field) site {
	inner := w.into(t, at, "."+f.Selector(), at.addressable || slices.ContainsFunc(f.Path, IsPointer))
	inner.pos = f.Var.Pos()
	if owner := declaration(f.owner(t)); owner != nil {
		if inner.foreign = w.foreignName(owner); inner.foreign != "" {
			inner.foreign += "." + f.Var.Name()
		}
	}
	return inner
}
