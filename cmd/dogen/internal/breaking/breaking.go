// Package breaking compares two versions of a set of services, and reports the
// changes that would harm a call or a stored record while both are deployed. It
// compares what crosses the wire, so Go's names for types and fields do not count.
package breaking

import (
	"cmp"
	"go/token"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/shape"
)

// Version is one side of a comparison.
type Version struct {
	API   *shape.API
	Root  string   // the folder that holds the user's own source
	Files []string // the Go files of the compared packages, and of what they import
}

// owns reports whether the user can edit the file.
func (v Version) owns(file string) bool {
	rel, err := filepath.Rel(v.Root, file)
	return err == nil && filepath.IsLocal(rel) && !strings.Contains("/"+filepath.ToSlash(rel), "/vendor/")
}

// Party is who a change harms.
type Party string

// The parties.
const (
	OldCallers     Party = "old callers"     // an old stub that reaches a new server
	NewCallers     Party = "new callers"     // a new stub that reaches an old server
	StoredOutcomes Party = "stored outcomes" // a call that is repeated after the deploy
)

// ServiceGone is the one rule whose findings have a position in the old version.
const ServiceGone = "service-gone"

// Finding is one harmful change.
type Finding struct {
	Pos     token.Position `json:"-"`
	Rule    string         `json:"rule"`
	Change  string         `json:"change"`
	Affects []string       `json:"affects"` // services and methods, by their names on the wire
	Harms   []Party        `json:"harms"`
	How     string         `json:"how"`
	SafeWay string         `json:"safeWay"`

	// Warning is set if only a value that is new can come to harm.
	Warning bool `json:"-"`
}

// Compare returns the findings that no //do:ignore accepts, in source order. It
// fails if it cannot read a file that it has to search for ignores.
func Compare(before, after Version) ([]Finding, error) {
	c := &comparison{before: before, after: after, oldNames: namesIn(before.API), newNames: namesIn(after.API)}
	c.services()
	slices.SortStableFunc(c.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Pos.Filename, b.Pos.Filename), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Column, b.Pos.Column))
	})
	return c.findings, c.ignores.err
}

type comparison struct {
	before, after Version
	ignores       ignores
	findings      []Finding

	oldNames, newNames map[string]bool // of the Go types in each version
}

// A place is where one declaration stands in each version.
type place struct{ before, after token.Position }

func placeOf(before, after shape.Source) place { return place{before.Pos, after.Pos} }

// report adds a finding at the first of the places, unless it is accepted at any.
// A change to a type that several methods use is one finding.
func (c *comparison) report(f Finding, affects string, places ...place) {
	if slices.ContainsFunc(places, c.ignores.accept) {
		return
	}
	f.Pos = places[0].after
	i := slices.IndexFunc(c.findings, func(g Finding) bool {
		return g.Pos == f.Pos && g.Change == f.Change && g.How == f.How && slices.Equal(g.Harms, f.Harms)
	})
	if i < 0 {
		i, c.findings = len(c.findings), append(c.findings, f)
	}
	if known := &c.findings[i]; !slices.Contains(known.Affects, affects) {
		known.Affects = append(known.Affects, affects)
	}
}

// find returns the first element that matches, or nil.
func find[T any](list []T, match func(T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return &list[i]
	}
	return nil
}

// added returns the elements of after whose names before lacks.
func added[T any](before, after []T, name func(T) string) []T {
	return slices.DeleteFunc(slices.Clone(after), func(a T) bool {
		return slices.ContainsFunc(before, func(b T) bool { return name(a) == name(b) })
	})
}

// storedIf adds StoredOutcomes to the parties if there can be any.
func storedIf(stored bool, parties ...Party) []Party {
	if stored {
		return append(parties, StoredOutcomes)
	}
	return parties
}
