package breaking

import (
	"fmt"
	"slices"

	"github.com/dogen/dogen/internal/gen/shape"
)

// method compares the two versions of one method.
type method struct {
	*comparison
	name     string // such as "cart.Cart.Add"
	old, now shape.Method
	at       place
}

func (m *method) compare() {
	if !m.streams() {
		return // no call gets as far as the rest
	}
	m.params()
	m.results()
	m.key()
	m.replay()
}

// claimed reports whether the new version checks calls against the old one's records.
func (m *method) claimed() bool { return usesLedger(m.old) && usesLedger(m.now) }

func (m *method) params() {
	w := &walk{
		comparison: m.comparison, affects: m.name, arguments: true, stored: m.claimed(),
		oldRejects: m.old.Policy.RejectUnknown, newRejects: m.now.Policy.RejectUnknown,
	}
	for i, p := range m.old.Params {
		if kept := find(m.now.Params, func(a shape.Value) bool { return a.Name == p.Name }); kept != nil {
			w.types(p.Type, kept.Type, "parameter "+p.Name, m.within(m.at, p.Source, kept.Source))
			continue
		}
		f := Finding{
			Rule: "parameter-gone", Change: fmt.Sprintf("parameter %s is gone", p.Name), Harms: storedIf(m.claimed(), OldCallers),
			How:     "a call that sets it is refused" + when(m.claimed(), ", and one that is repeated without it gets key_reused"),
			SafeWay: "deploy callers that leave it zero, and then remove it",
		}
		if i < len(m.now.Params) && !slices.ContainsFunc(m.old.Params, func(b shape.Value) bool { return b.Name == m.now.Params[i].Name }) {
			f.Rule, f.Change = "parameter-renamed", fmt.Sprintf("parameter %s is renamed to %s", p.Name, m.now.Params[i].Name)
			f.Harms = storedIf(m.claimed(), OldCallers, NewCallers)
			f.How = "each version refuses the other's name" + when(m.claimed(), ", and a call that is repeated gets key_reused")
			f.SafeWay = fmt.Sprintf("keep the name %s in the interface; an implementation may call it anything", p.Name)
		}
		m.report(f, m.name, m.at)
	}
}

// results compares by position, as the wire does. Go's names are the only sign
// that a result has moved to where another of its type was.
func (m *method) results() {
	stored := storesOutcome(m.old) && usesLedger(m.now)
	w := &walk{comparison: m.comparison, affects: m.name, stored: stored}
	for i, r := range m.old.Results {
		what := "result " + either(r.Source.Name == "", fmt.Sprint(i+1), r.Source.Name)
		shifted := Finding{
			Rule: "result-shifted", Harms: storedIf(stored, OldCallers, NewCallers),
			How:     "results travel by position, so each version takes one result for another",
			SafeWay: "keep the results in their order, and add new ones at the end",
		}
		switch j := position(m.now.Results, r); {
		case j >= 0 && j != i:
			shifted.Change = fmt.Sprintf("%s moves from position %d to %d", what, i+1, j+1)
			m.report(shifted, m.name, m.at)
		case i >= len(m.now.Results) || j < 0 && position(m.old.Results, m.now.Results[i]) >= 0:
			m.report(Finding{
				Rule: "result-gone", Change: what + " is gone", Harms: []Party{OldCallers},
				How:     "they get zero, or the next result, in its place, with no error",
				SafeWay: "keep returning it, or add a method that does not",
			}, m.name, m.at)
		case j < 0 && m.mayHaveMoved(i):
			shifted.Change = what + " may have moved, since a result of its type is added and no name tells them apart"
			shifted.SafeWay = "name the results in one change, and add the new one at the end in the next"
			m.report(shifted, m.name, m.at)
		default:
			w.types(r.Type, m.now.Results[i].Type, what, m.within(m.at, r.Source, m.now.Results[i].Source))
		}
	}
}

// position returns the index of the result that has r's name in Go, or -1.
func position(results []shape.Value, r shape.Value) int {
	return slices.IndexFunc(results, func(other shape.Value) bool { return r.Source.Name != "" && other.Source.Name == r.Source.Name })
}

// mayHaveMoved reports whether the results have grown, and a later one that has no
// old name could be the old result i.
func (m *method) mayHaveMoved(i int) bool {
	was := spell(m.before.API, m.old.Results[i].Type)
	return len(m.now.Results) > len(m.old.Results) && slices.ContainsFunc(m.now.Results[len(m.old.Results):], func(r shape.Value) bool {
		return position(m.old.Results, r) < 0 && spell(m.after.API, r.Type) == was && r.Type.ID == m.now.Results[i].Type.ID
	})
}

func (m *method) key() {
	before, after := m.old.Key, m.now.Key
	f := Finding{Rule: "key-changed", Harms: storedIf(usesLedger(m.old))}
	const missed = "a call that is repeated after the deploy has another key, misses its record and runs again"
	switch {
	case before == nil && after == nil:
		return
	case before == nil:
		f.Change, f.Harms = fmt.Sprintf("%s gains //do:key %s", m.now.Name, after.Source.Name), storedIf(usesLedger(m.old), OldCallers)
		f.How = fmt.Sprintf("a call that leaves %s empty is refused", after.Source.Name) + when(usesLedger(m.old), "; "+missed)
		f.SafeWay = fmt.Sprintf("first have every caller set %s and pass it to do.WithKey, and wait out the ledger's retention", after.Source.Name)
	case after == nil:
		f.Change, f.How = fmt.Sprintf("%s loses //do:key %s", m.now.Name, before.Source.Name), missed
		f.SafeWay = fmt.Sprintf("first have every caller pass %s to do.WithKey", before.Source.Name)
	case !slices.Equal(before.Path, after.Path) || (before.Type.Kind == shape.Text) != (after.Type.Kind == shape.Text):
		f.Change, f.How = fmt.Sprintf("the key of %s changes from %s to %s", m.now.Name, before.Source.Name, after.Source.Name), missed
		f.SafeWay = "first have every caller put one value in both, and wait out the ledger's retention; or add a method with the new key"
	default:
		return
	}
	m.report(f, m.name, m.at)
}

// replay compares what a second arrival of a call gets. A step from replay=reject
// to replay=result harms nobody, since an old record is still answered as a replay.
func (m *method) replay() {
	before, after := m.old.Policy, m.now.Policy
	f := Finding{Rule: "retryable-changed"}
	switch {
	case !before.Retryable && after.Retryable:
		f.Change, f.Harms = m.now.Name+" becomes retryable", storedIf(!after.UsesLedger(), NewCallers)
		f.How = "a new server may run again what an old server ran, whose code may not be idempotent"
		f.SafeWay = "deploy the idempotent implementation first, and keep giving the server its ledger until every caller is new"
	case before.Retryable && !after.Retryable:
		f.Change, f.Harms = m.now.Name+" is no longer retryable", []Party{OldCallers}
		f.How = "their stubs allow a second run, so an old and a new server may each run one call" +
			when(!after.ReplayResult, ", and a lost reply now ends in ErrReplayed")
		f.SafeWay = "give every server a ledger, and keep the implementation idempotent until every caller and server is new"
	case before.ReplayResult == after.ReplayResult:
		return
	case before.Retryable && before.ReplayResult:
		f.Rule, f.Change, f.Harms = "replay-changed", m.now.Name+" loses replay=result", []Party{StoredOutcomes}
		f.How = "a call that is repeated runs again, and no longer gets its first outcome"
		f.SafeWay = "keep it until no caller depends on the first outcome"
	case before.Retryable:
		f.Rule, f.Change, f.Harms = "replay-changed", m.now.Name+" gains replay=result", []Party{OldCallers}
		f.How = "a request without an Idempotency-Key, which only a stub is sure to send, is refused"
		f.SafeWay = "first have every caller send a key of its own with each call"
	case before.ReplayResult:
		f.Rule, f.Change, f.Harms = "replay-changed", m.now.Name+" loses replay=result", []Party{OldCallers}
		f.How = "after a lost reply they get ErrReplayed, where they got the outcome"
		f.SafeWay = "first deploy callers that handle ErrReplayed"
	default:
		return
	}
	m.report(f, m.name, m.at)
}
