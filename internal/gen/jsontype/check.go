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

// Finding is a part of a type that would not arrive as it was sent.
type Finding struct {
	Message string // with the path to that part, and what to write instead
	Warning bool   // the rest of the value still arrives

	// Broken is set if the part does not compile. It is where that part is
	// declared, or where Check was told that the whole is.
	Broken token.Pos
}

// Checker checks types. It skips those that it has already passed, so a run is
// linear in the number of types, and each warning is given once.
type Checker struct {
	home   string
	passed map[visit]bool
}

// NewChecker returns a Checker whose messages are read in the package with the
// import path home.
func NewChecker(home string) *Checker {
	return &Checker{home: home, passed: map[visit]bool{}}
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
	if !slices.ContainsFunc(w.findings, func(f Finding) bool { return !f.Warning }) {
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
	if w.endless {
		return
	}
	if at.depth > maxDepth {
		w.endless = true
		w.report(false, "its type is nested without end; give it a fixed depth")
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
			w.findings = append(w.findings, Finding{Message: strings.TrimSpace(at.path + " has a type that does not compile"), Broken: at.pos})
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
		w.refuse(t, at, "and a channel cannot be sent; use a slice")
	case *types.Signature:
		w.refuse(t, at, "and a function cannot be sent; use plain data")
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

const streamAdvice = "which cannot be sent twice; use []byte"

func (w *walk) fields(t types.Type, s *types.Struct, at site) {
	var sent, dropped []Field
	for _, f := range Fields(s) {
		if f.Dropped == "" {
			sent = append(sent, f)
		} else {
			dropped = append(dropped, f)
		}
	}
	if len(sent) == 0 && len(dropped) > 0 {
		if isStream(t) {
			w.refuse(t, at, streamAdvice)
		} else {
			w.refuse(t, at, "of which JSON would send nothing (%s: %s); use a type with exported fields, or with MarshalJSON and UnmarshalJSON",
				dropped[0].Selector(), dropped[0].Dropped)
		}
		return
	}
	for _, f := range dropped {
		w.drop(t, at, f.Selector(), f.Dropped)
	}
	for _, f := range sent {
		inner := w.into(t, at, "."+f.Selector(), at.addressable || slices.ContainsFunc(f.Path, IsPointer))
		inner.pos = f.Var.Pos()
		steps := append(slices.Clip(f.Path), f.Var)
		switch i := slices.IndexFunc(steps, func(v *types.Var) bool { return IsPointer(v) && !v.Exported() }); {
		case i >= 0:
			w.report(false, "%s is behind an embedded pointer to the unexported %s, which JSON cannot allocate; embed it by value", inner.path, steps[i].Name())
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
	return site{path: path, pos: at.pos, depth: at.depth + 1, addressable: addressable}
}

func (w *walk) name(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p.Path() == w.home {
			return ""
		}
		return p.Name()
	})
}

// subject starts a message: "Document.Body is an io.Reader".
func (w *walk) subject(t types.Type, at site) string {
	name, article := w.name(t), "a"
	if strings.ContainsRune("aeioAEIO", rune(name[0])) || strings.HasPrefix(name, "un") {
		article = "an"
	}
	if at.path == "" {
		return fmt.Sprintf("it holds %s %s", article, name)
	}
	return fmt.Sprintf("%s is %s %s", at.path, article, name)
}

func (w *walk) refuse(t types.Type, at site, format string, args ...any) {
	w.report(false, "%s, %s", w.subject(t, at), fmt.Sprintf(format, args...))
}

func (w *walk) warn(t types.Type, at site, format string, args ...any) {
	w.report(true, "%s, %s", w.subject(t, at), fmt.Sprintf(format, args...))
}

func (w *walk) drop(t types.Type, at site, field, why string) {
	w.report(true, "%s will not be sent, because %s", w.into(t, at, "."+field, false).path, why)
}

func (w *walk) report(warning bool, format string, args ...any) {
	w.findings = append(w.findings, Finding{Message: fmt.Sprintf(format, args...), Warning: warning})
}
