package jsontype

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// Finding is a part of a type that would not arrive as it was sent.
type Finding struct {
	Message string // with the path to that part, and what to write instead
	Warning bool   // the rest of the value still arrives

	// Cause names the offending type or field, and its fault. It is the same
	// whichever path leads there.
	Cause string
	Depth int // how long the path is

	// Vouch is the name to give //do:vouch, if the cause is in another package.
	Vouch string

	// Broken is set if the part does not compile. It is where that part is
	// declared, or where Check was told that the whole is.
	Broken token.Pos
}

// A Tally collects the findings of many values, and keeps one for each cause.
type Tally struct {
	causes []*Tallied
}

// Tallied is the finding with the shortest path to its cause.
type Tallied struct {
	Finding
	Pos token.Pos // of the value that it is from

	values map[string]bool
}

// Add adds the findings of a value at pos, which what names in messages.
func (t *Tally) Add(pos token.Pos, what string, findings []Finding) {
	for _, f := range findings {
		f.Message = what + ": " + f.Message
		i := slices.IndexFunc(t.causes, func(known *Tallied) bool { return known.Cause == f.Cause })
		if i < 0 {
			i, t.causes = len(t.causes), append(t.causes, &Tallied{f, pos, map[string]bool{}})
		}
		known := t.causes[i]
		if known.values[fmt.Sprint(pos, what)] = true; f.Depth < known.Depth {
			known.Finding, known.Pos = f, pos
		}
	}
}

// Causes returns a finding for each cause, in the order in which they were met.
func (t *Tally) Causes() []*Tallied { return t.causes }

// String returns the message, with the number of other values that have the cause.
func (t *Tallied) String() string {
	switch others := len(t.values) - 1; others {
	case 0:
		return t.Message
	case 1:
		return t.Message + " (and in 1 more place)"
	default:
		return fmt.Sprintf("%s (and in %d more places)", t.Message, others)
	}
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
	w.reportType(false, t, at, fmt.Sprintf(format, args...))
}

func (w *walk) warn(t types.Type, at site, format string, args ...any) {
	w.reportType(true, t, at, fmt.Sprintf(format, args...))
}

func (w *walk) reportType(warning bool, t types.Type, at site, fault string) {
	culprit, vouch := types.TypeString(types.Unalias(t), nil), at.foreign
	if named := declaration(t); named != nil {
		culprit = named.Type().String() // one for all instances of a generic type
		if !types.IsInterface(t) {
			vouch = cmp.Or(w.foreignName(named), vouch)
		}
	}
	w.report(warning, at, culprit, vouch, w.subject(t, at), ", "+fault)
}

func (w *walk) drop(t types.Type, at site, f Field, why string) {
	at = w.intoField(t, at, f)
	w.report(true, at, fieldCause(t, f), at.foreign, at.path, " will not be sent, because "+why)
}

func fieldCause(t types.Type, f Field) string {
	owner := f.owner(t)
	if named := declaration(owner); named != nil {
		owner = named.Type()
	}
	return owner.String() + "." + f.Var.Name()
}

func (w *walk) report(warning bool, at site, culprit, vouch, subject, fault string) {
	f := Finding{Message: subject + fault, Warning: warning, Cause: culprit + fault, Depth: at.depth, Vouch: vouch}
	w.findings = append(w.findings, f)
}
