package breaking

import (
	"fmt"
	"slices"

	"github.com/dogen/dogen/internal/gen/shape"
)

func methodName(m shape.Method) string { return m.Name }
func fieldName(f shape.Field) string   { return f.Name }

func usesLedger(m shape.Method) bool    { return m.Policy.UsesLedger() }
func storesOutcome(m shape.Method) bool { return m.Policy.ReplayResult }

// likeness holds the signs that a service is another's next version, best first.
// Two packages may use one name on the wire, so that name is not enough.
var likeness = []func(before, after shape.Service) bool{
	func(b, a shape.Service) bool { return b.Name == a.Name && b.Source.Name == a.Source.Name },
	func(b, a shape.Service) bool { return b.Name == a.Name && sameMethods(b, a) },
	func(b, a shape.Service) bool { return b.Name == a.Name },
	func(b, a shape.Service) bool { return b.Source.Name == a.Source.Name },
	sameMethods,
}

func sameMethods(before, after shape.Service) bool {
	return len(before.Methods) == len(after.Methods) && len(added(before.Methods, after.Methods, methodName)) == 0
}

func (c *comparison) services() {
	gone, free := slices.Clone(c.before.API.Services), slices.Clone(c.after.API.Services)
	for _, alike := range likeness {
		gone = slices.DeleteFunc(gone, func(before shape.Service) bool {
			i := slices.IndexFunc(free, func(after shape.Service) bool { return alike(before, after) })
			if i >= 0 {
				c.service(before, free[i])
				free = slices.Delete(free, i, i+1)
			}
			return i >= 0
		})
	}
	for _, s := range gone {
		if after := find(c.after.API.Services, func(a shape.Service) bool { return a.Name == s.Name }); after != nil {
			c.service(s, *after) // two copies of an interface became one
		} else if !c.ignores.name(s.Name, c.before, c.after) {
			c.findings = append(c.findings, Finding{
				Pos: s.Source.Pos, Rule: ServiceGone, Change: fmt.Sprintf("service %s is gone", s.Name), Affects: []string{s.Name},
				Harms: []Party{OldCallers}, How: "their calls fail",
				SafeWay: fmt.Sprintf("deploy callers that do not use it, then remove it, and write //do:ignore %s has no callers above any package clause", s.Name),
			})
		}
	}
}

func (c *comparison) service(before, after shape.Service) {
	at, claimed := placeOf(before.Source, after.Source), slices.ContainsFunc(before.Methods, usesLedger)
	if before.Name != after.Name {
		c.report(Finding{
			Rule: "service-renamed", Change: fmt.Sprintf("service %s is renamed to %s", before.Name, after.Name),
			Harms:   storedIf(claimed, OldCallers, NewCallers),
			How:     "calls between the versions fail" + when(claimed, ", and a call that is repeated misses its record and runs again"),
			SafeWay: "keep the name on the wire with //do:name " + before.Name,
		}, before.Name, at)
	}
	if before.Object != after.Object {
		c.report(Finding{
			Rule: "object-changed", Change: fmt.Sprintf("service %s %s //do:object", after.Name, either(after.Object, "gains", "loses")),
			Harms: storedIf(claimed, OldCallers, NewCallers),
			How: "a server of objects refuses a call that names none, and any other server refuses one that does" +
				when(claimed, "; a call that is repeated misses its record and runs again"),
			SafeWay: "add a service under another name, and move the callers to it",
		}, before.Name, at)
	}
	for _, m := range before.Methods {
		if kept := find(after.Methods, func(a shape.Method) bool { return a.Name == m.Name }); kept != nil {
			(&method{c, before.Name + "." + m.Name, m, *kept, c.within(at, m.Source, kept.Source)}).compare()
			continue
		}
		f, places := Finding{
			Rule: "method-gone", Change: fmt.Sprintf("method %s is gone", m.Name), Harms: []Party{OldCallers}, How: "their calls fail as unimplemented",
			SafeWay: "deploy callers that do not use it, and then remove it",
		}, []place{at}
		if twin := find(added(before.Methods, after.Methods, methodName), func(a shape.Method) bool {
			return len(a.Results) == len(m.Results) && slices.EqualFunc(a.Params, m.Params, func(a, b shape.Value) bool { return a.Name == b.Name })
		}); twin != nil {
			f.Rule, f.Change = "method-renamed", fmt.Sprintf("method %s is gone, or renamed to %s", m.Name, twin.Name)
			f.Harms = storedIf(usesLedger(m), OldCallers)
			f.How += when(usesLedger(m), ", and a call that is repeated under the new name misses its record and runs again")
			f.SafeWay = "serve both methods until no caller uses the old one, and repeat a call only by the method that first made it"
			places = []place{c.within(at, m.Source, twin.Source), at}
		}
		c.report(f, before.Name+"."+m.Name, places...)
	}
	c.errors(before, after, at)
}

func (c *comparison) errors(before, after shape.Service, at place) {
	stored := slices.ContainsFunc(before.Methods, storesOutcome)
	for _, e := range before.Errors {
		kept := find(after.Errors, func(a shape.Error) bool { return a.Name == e.Name })
		switch {
		case kept == nil:
			c.report(Finding{
				Rule: "error-gone", Change: fmt.Sprintf("declared error %s is gone or renamed", e.Name), Harms: storedIf(stored, OldCallers, NewCallers),
				How:     "errors.Is and errors.As no longer match it between the versions" + when(stored, ", nor in an outcome that was stored"),
				SafeWay: fmt.Sprintf("keep %s declared; to rename it, give both names one value until every caller is new", e.Name),
			}, before.Name, at)
		case (e.Fields == nil) != (kept.Fields == nil):
			c.report(Finding{
				Rule: "error-changed", Change: fmt.Sprintf("declared error %s becomes a %s", e.Name, either(kept.Fields == nil, "value", "type")),
				Harms: []Party{either(kept.Fields == nil, OldCallers, NewCallers)}, How: "errors.As does not match the value that the other version sends",
				SafeWay: "declare the new error under another name, and return both with errors.Join",
			}, before.Name, c.within(at, e.Source, kept.Source), at)
		case e.Fields != nil:
			w := &walk{comparison: c, affects: before.Name, stored: stored}
			w.types(e.Fields, kept.Fields, "error "+e.Name, c.within(at, e.Source, kept.Source))
		}
	}
}

// within returns the place of a declaration, or outer if it is in a dependency,
// where the user could neither mend nor accept a finding.
func (c *comparison) within(outer place, before, after shape.Source) place {
	if c.after.owns(after.Pos.Filename) {
		return placeOf(before, after)
	}
	return outer
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func when(condition bool, text string) string { return either(condition, text, "") }
