package parser

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/dogen/dogen/internal/gen/inherit"
	"github.com/dogen/dogen/internal/gen/jsontype"
	"github.com/dogen/dogen/internal/gen/model"
)

// unit is files that are type-checked together: a package, that package with
// its tests, or its external tests.
type unit struct {
	*loader
	folder   *folder
	files    []*file
	pkg      *types.Package
	tested   *types.Package // for external tests, the package with its own tests
	typeErrs []types.Error
	wire     *jsontype.Checker
	faults   jsontype.Tally // of the types of parameters and results
}

// packages returns the annotated packages of a folder: its own, its external
// tests, both or neither.
func (l *loader) packages(f *folder) []*model.Package {
	var pkgs []*model.Package
	var tested *types.Package
	for _, r := range f.needed() {
		u := &unit{loader: l, folder: f, files: f.files(inPackage, r)}
		path := f.path
		if r == inExternalTest {
			u.files, u.tested, path = f.files(r), tested, path+"_test"
		}
		if !u.check(path) {
			return nil
		}
		tested = u.pkg
		vouches := u.readVouches()
		for _, src := range f.files(r) {
			if len(src.annotated) == 0 {
				continue
			}
			if len(pkgs) == 0 || pkgs[len(pkgs)-1].Path != path {
				pkgs = append(pkgs, l.newPackage(f, u.pkg.Name(), path))
			}
			pkg := pkgs[len(pkgs)-1]
			pkg.Files = append(pkg.Files, u.file(src))
		}
		u.reportFaults()
		u.settleVouches(vouches, f.files(r))
	}
	for _, pkg := range pkgs {
		l.checkClashes(pkg)
	}
	return pkgs
}

// check type-checks the unit's declarations, and reports whether its syntax
// let it. Type errors are kept until an interface reaches them.
func (u *unit) check(path string) bool {
	ok := true
	var syntax []*ast.File
	for _, src := range u.files {
		if !u.checkSyntax(src) {
			ok = false
			continue
		}
		syntax = append(syntax, src.syntax)
		if name, first := src.syntax.Name, syntax[0].Name; name.Name != first.Name {
			u.errorf(name.Pos(), "package %s shares its directory with package %s in %s; give them one name",
				name.Name, first.Name, filepath.Base(u.fset.File(first.Pos()).Name()))
			ok = false
		}
	}
	if !ok {
		return false
	}
	conf := types.Config{
		Importer:         u,
		IgnoreFuncBodies: true,
		FakeImportC:      true,
		Sizes:            types.SizesFor("gc", runtime.GOARCH),
		Error: func(err error) {
			if err, ok := errors.AsType[types.Error](err); ok {
				u.typeErrs = append(u.typeErrs, err)
			}
		},
	}
	u.pkg, _ = conf.Check(path, u.fset, syntax, nil) // the first error is in typeErrs too
	u.wire = jsontype.NewChecker(path)
	u.resolver.Add(path, syntax)
	return true
}

// Import implements types.Importer.
func (u *unit) Import(path string) (*types.Package, error) {
	if u.tested != nil && path == u.tested.Path() {
		return u.tested, nil
	}
	return u.importPackage(path)
}

// reportTypeErrors reports the type errors between two positions, and whether
// there were any.
func (u *unit) reportTypeErrors(start, end token.Pos) bool {
	found := false
	for _, err := range u.typeErrs {
		// An indented message only adds a position to the one before it.
		if start <= err.Pos && err.Pos < end && err.Msg[0] != '\t' {
			u.errorf(err.Pos, "%s", oneLine(err.Msg))
			found = true
		}
	}
	return found
}

// explainBroken reports why what is declared at pos does not compile: an error
// on its line, or else a failed import or cgo, whose uses the checker passes
// over. It returns whether it found any.
func (u *unit) explainBroken(pos token.Pos) bool {
	src := u.fileAt(pos)
	if src == nil {
		return false
	}
	lines := u.fset.File(pos)
	line, end := lines.PositionFor(pos, false).Line, src.syntax.FileEnd
	if line < lines.LineCount() {
		end = lines.LineStart(line + 1)
	}
	imports := src.syntax.Imports
	if u.reportTypeErrors(lines.LineStart(line), end) || len(imports) > 0 && u.reportTypeErrors(imports[0].Pos(), imports[len(imports)-1].End()) {
		return true
	}
	if src.usesCgo() {
		u.errorf(pos, "dogen does not see the types of cgo; use a Go type")
	}
	return src.usesCgo()
}

// fileAt returns the unit's file that holds pos, or nil.
func (u *unit) fileAt(pos token.Pos) *file {
	i := slices.IndexFunc(u.files, func(src *file) bool { return src.syntax.FileStart <= pos && pos <= src.syntax.FileEnd })
	if i < 0 {
		return nil
	}
	return u.files[i]
}

func (u *unit) file(src *file) *model.File {
	f := &model.File{Path: src.path, ImportNames: map[string]string{}}
	if expr := u.constraint(src); expr != nil {
		f.Constraint = expr.String()
	}
	for _, spec := range src.syntax.Imports {
		if spec.Name != nil && spec.Name.Name != "_" && spec.Name.Name != "." {
			f.ImportNames[inherit.PathOf(spec)] = spec.Name.Name
		}
	}
	if output := model.OutputPath(src.path); inTheWay(output) {
		u.errorf(src.annotated[0].Pos(), "%s is in the way, and dogen did not write it; rename or remove it", filepath.Base(output))
	}
	for _, spec := range src.annotated {
		if iface := u.iface(src, spec); iface != nil {
			f.Interfaces = append(f.Interfaces, iface)
		}
	}
	return f
}

// checkClashes reports interfaces that would generate one name, or be served
// at one path.
func (l *loader) checkClashes(pkg *model.Package) {
	declaredBy, servedBy := map[string]string{}, map[string]string{}
	for _, f := range pkg.Files {
		for _, iface := range f.Interfaces {
			for _, name := range iface.Declared() {
				if other, clash := declaredBy[name]; clash {
					l.diags.Errorf(iface.Pos, "%s and %s would both generate %s; rename one of them", other, iface.Name, name)
				}
				declaredBy[name] = iface.Name
			}
			if other, clash := servedBy[iface.WireName]; clash {
				l.diags.Errorf(iface.Pos, "%s and %s are both named %s on the wire; give one another //do:name", other, iface.Name, iface.WireName)
			}
			servedBy[iface.WireName] = iface.Name
		}
	}
}
