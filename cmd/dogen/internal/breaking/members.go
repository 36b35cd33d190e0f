package breaking

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/shape"
)

const keyReused = "a call that is repeated after the deploy has another fingerprint, so it gets key_reused, and an orchestrator's run stops"

// members compares the members of a struct, which is declared at a place.
func (w *walk) members(before, after []shape.Field, owner string, at place) {
	fresh, gone := added(before, after, fieldName), added(after, before, fieldName)
	for _, b := range before {
		what := fmt.Sprintf("member %q of %s", b.Name, owner)
		if a := find(after, func(a shape.Field) bool { return a.Name == b.Name }); a != nil {
			w.member(b, *a, what, w.within(at, b.Source, a.Source))
			continue
		}
		i := slices.IndexFunc(fresh, func(a shape.Field) bool { return a.Source.Name == b.Source.Name || strings.EqualFold(a.Name, b.Name) })
		if i < 0 && len(fresh) == 1 && len(gone) == 1 && spell(w.before.API, b.Type) == spell(w.after.API, fresh[0].Type) {
			i = 0
		}
		if i < 0 {
			w.memberGone(what, at)
			continue
		}
		w.memberRenamed(b, fresh[i], what, w.within(at, b.Source, fresh[i].Source), at)
		fresh = slices.Delete(fresh, i, i+1)
	}
	for _, a := range fresh {
		w.memberAdded(a, before, after, fmt.Sprintf("new member %q of %s", a.Name, owner), w.within(at, shape.Source{}, a.Source))
	}
}

func (w *walk) member(b, a shape.Field, what string, at place) {
	if b.Quoted != a.Quoted {
		w.typeChanged(fmt.Sprintf("%s %s the option string", what, either(a.Quoted, "gains", "loses")), at)
		return
	}
	if b.Type.Kind == shape.Cause && b.Source.Name != a.Source.Name {
		w.report(Finding{
			Rule: "member-renamed", Change: fmt.Sprintf("%s has the new Go name %s", what, a.Source.Name), Harms: storedIf(w.stored, OldCallers, NewCallers),
			How: "the text of a field of type error travels under its Go name, so it arrives as nil", SafeWay: "keep the name " + b.Source.Name,
		}, w.affects, at)
	}
	w.types(b.Type, a.Type, what, at)
	if w.arguments && w.stored && omission(w.before.API, b) != omission(w.after.API, a) {
		f := Finding{
			Rule: "fingerprint-changed", Change: what + " is left out in other cases than before", Harms: []Party{StoredOutcomes},
			How: keyReused, SafeWay: "keep its omitzero or omitempty as it was",
		}
		if b.OmitZero && a.OmitZero && b.ZeroByMethod != a.ZeroByMethod {
			f.Change += ", since its type " + either(a.ZeroByMethod, "gains", "loses") + " an IsZero method"
			f.SafeWay = either(a.ZeroByMethod, "give the method another name", "keep the method")
		}
		w.report(f, w.affects, at)
	}
}

// omitted says when a member is left out.
type omitted struct{ zero, empty, byMethod, viaPointer bool }

func omission(api *shape.API, f shape.Field) omitted {
	t := api.Resolve(f.Type)
	// The two options differ on a slice or a map that is empty but not nil.
	return omitted{f.OmitZero || f.OmitEmpty, f.OmitEmpty && t.Nilable() && t.Kind != shape.Pointer, f.ZeroByMethod, f.ViaPointer}
}

func (w *walk) memberGone(what string, at place) {
	f := Finding{
		Rule: "member-gone", Change: what + " is gone", Harms: []Party{OldCallers},
		How: "they read it as zero, with no error", SafeWay: "deploy callers that do not read it, and then remove it",
	}
	if w.arguments {
		f.Harms = storedIf(w.stored, OldCallers, NewCallers)
		f.How = either(w.newRejects, "a new server refuses a call that has it", "a new server drops it") +
			", and an old server reads it as zero" + when(w.stored, "; "+keyReused)
		f.SafeWay = "deploy servers that do not read it, and keep the field" + either(w.stored, " for as long as a call that had it may be repeated", " until no caller sends it")
	}
	w.report(f, w.affects, at)
}

func (w *walk) memberRenamed(b, a shape.Field, what string, places ...place) {
	f := Finding{
		Rule: "member-renamed", Change: fmt.Sprintf("%s is renamed to %q", what, a.Name), Harms: storedIf(w.stored, OldCallers, NewCallers),
		How: "each version reads the other's value as zero, with no error", SafeWay: fmt.Sprintf("keep the name on the wire with the tag json:%q", b.Name),
	}
	switch {
	case strings.EqualFold(a.Name, b.Name):
		f.Harms, f.How = storedIf(w.stored && w.arguments, OldCallers), "Go reads a name in either case, but callers in other languages do not"
	case w.oldRejects || w.newRejects:
		f.How = "a server with unknown=reject refuses the other version's calls, and any other reads the value as zero"
	}
	f.How += when(w.stored && w.arguments, "; "+keyReused)
	w.report(f, w.affects, places...)
}

// behindNewPointer reports whether a new member is behind an embedded pointer that
// leads to no old member, and so is nil in a call that the old version could make.
func behindNewPointer(a shape.Field, before, after []shape.Field) bool {
	return a.ViaPointer && !slices.ContainsFunc(after, func(f shape.Field) bool {
		return len(f.Behind) >= len(a.Behind) && slices.Equal(f.Behind[:len(a.Behind)], a.Behind) &&
			slices.ContainsFunc(before, func(b shape.Field) bool { return b.Name == f.Name })
	})
}

func (w *walk) memberAdded(a shape.Field, before, after []shape.Field, what string, at place) {
	always := !omission(w.after.API, a).zero && !behindNewPointer(a, before, after)
	f := Finding{Rule: "member-added", Change: what + " has no omitzero", SafeWay: "tag it omitzero"}
	switch twin := find(before, func(b shape.Field) bool { return strings.EqualFold(a.Name, b.Name) }); {
	case twin != nil:
		f.Change, f.SafeWay = fmt.Sprintf("%s differs from %q only in case", what, twin.Name), "give it another name"
		f.Harms, f.How = []Party{either(w.arguments, NewCallers, OldCallers)}, fmt.Sprintf("the old version reads its value into %q", twin.Name)
	case !w.arguments:
		return
	case always && w.oldRejects:
		f.Harms = storedIf(w.stored, NewCallers)
		f.How = "an old server refuses their calls, even if it is zero" + when(w.stored, "; "+keyReused)
	case always && w.stored:
		f.Harms, f.How = []Party{StoredOutcomes}, keyReused
	case !w.oldRejects:
		f.Warning, f.Rule, f.Change = true, "member-dropped", what+" is unknown to old servers"
		f.Harms, f.How = []Party{NewCallers}, "an old server drops it, and runs the call without it"
		f.SafeWay = "deploy every server before a caller sets it, or first deploy unknown=reject"
		if always {
			f.How += "; without omitzero, it also stops an orchestrator's run that has made this call"
		}
	default:
		return
	}
	w.report(f, w.affects, at)
}
