package parser

import (
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/inherit"
	"github.com/dogen/dogen/internal/gen/model"
)

// readVouches gives the checker the //do:vouch of every interface in the unit. Each
// holds for all of them, as a type's fault is reported once for all of them.
func (u *unit) readVouches() (vouches []inherit.Reference) {
	for _, src := range u.files {
		for _, spec := range src.annotated {
			if resolved, _ := u.resolver.Resolve(u.pkg.Path(), spec.Name.Name); resolved != nil { // iface reports what is wrong
				vouches = append(vouches, resolved.Vouches...)
			}
		}
	}
	for _, vouch := range vouches {
		for _, name := range u.readings(vouch) {
			u.wire.Vouch(name)
		}
	}
	return vouches
}

// readings returns what an argument of //do:vouch may stand for. In a.B, a may be a
// type of the package, one of the file's imports, or a package that only a field leads to.
func (u *unit) readings(vouch inherit.Reference) []string {
	own := vouch.Package + "." + vouch.Text
	first, rest, _ := strings.Cut(vouch.Text, ".")
	if path, ok := u.resolver.ImportPath(vouch.File, first); ok {
		return []string{own, path + "." + rest}
	}
	return []string{own, vouch.Text}
}

// settleVouches notes what the vouches have let through, and warns of those in
// files that named nothing.
func (u *unit) settleVouches(vouches []inherit.Reference, files []*file) {
	for obj := range u.wire.Vouched() {
		u.vouched[obj] = true
	}
	for _, vouch := range vouches {
		if slices.Contains(files, u.fileAt(vouch.Pos)) && !slices.ContainsFunc(u.readings(vouch), u.wire.Met) {
			u.warnf(vouch.Pos, "//do:vouch %s names no type or field that is left to check in this package's interfaces; "+
				"write package.Type or package.Type.Field, or remove it", vouch.Text)
		}
	}
}

// reportFaults reports each type that cannot cross, once.
func (u *unit) reportFaults() {
	for _, fault := range u.faults.Causes() {
		message := fault.String()
		if fault.Vouch != "" {
			message += "; to use it as it is, write //do:vouch " + fault.Vouch
		}
		u.diags = append(u.diags, model.Diagnostic{Pos: u.fset.Position(fault.Pos), Message: message, Warning: fault.Warning})
		u.explainBroken(fault.Broken)
	}
}
