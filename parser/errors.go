package parser

import (
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/directive"
	"github.com/dogen/dogen/internal/gen/inherit"
	"github.com/dogen/dogen/internal/gen/model"
)

// declaredErrors returns the errors that keep their identity for an interface
// in src: those that //do:errors names, the package's own, and those of the
// annotated interfaces that it embeds.
func (u *unit) declaredErrors(src *file, resolved *inherit.Interface) []model.Error {
	declared := map[string]model.Error{}
	for _, home := range resolved.Homes {
		errs, err := u.errorsOf(home, src)
		if err != nil {
			u.errorf(resolved.Specs[0].Pos(), "cannot read the errors of %s: %v", home, err)
		}
		for _, e := range errs {
			declared[e.WireName] = e
		}
	}
	for _, name := range resolved.Errors {
		e, err := u.namedError(name)
		if err != nil {
			u.errorf(name.Pos, "//do:errors %s: %v", name.Text, err)
			continue
		}
		declared[e.WireName] = e
	}
	for _, name := range u.pkg.Scope().Names() {
		obj := u.pkg.Scope().Lookup(name)
		if _, done := declared[name]; done || !declaresItself(obj) {
			continue
		}
		e, ok := u.asError(obj)
		if !ok {
			if _, isType := obj.(*types.TypeName); !isType && isInvalid(obj.Type()) {
				if u.fileAt(obj.Pos()).usesCgo() {
					u.warnf(obj.Pos(), "%s is not declared, as dogen does not see through cgo; if it is an error, write its type", name)
				} else {
					u.warnf(obj.Pos(), "%s does not compile, so it is not declared; mend it and run dogen again", name)
				}
			}
			continue
		}
		err := u.checkError(e, obj.Pos())
		if home := u.fileAt(obj.Pos()); err == nil && !u.builtWith(src, home) {
			err = fmt.Errorf("%s is not in every build that %s is in; move it, or name it in //do:errors", filepath.Base(home.path), filepath.Base(src.path))
		}
		if err != nil {
			u.warnf(obj.Pos(), "%s will cross the wire as text only: %v", name, err)
			continue
		}
		declared[name] = e
	}
	return slices.SortedFunc(maps.Values(declared), func(a, b model.Error) int { return cmp.Compare(a.WireName, b.WireName) })
}

// errorsOf returns the errors that another package declares without a directive,
// as far as the output of src can use them. Warnings are for that package's run.
func (u *unit) errorsOf(path string, src *file) ([]model.Error, error) {
	if !mayImport(u.folder.path, path) {
		return nil, nil
	}
	pkg, err := u.Import(path)
	if err != nil {
		return nil, err
	}
	files := u.folder.files(inPackage, inTest)
	if pkg != u.tested {
		if files, err = u.filesOf(path); err != nil {
			return nil, err
		}
	}
	var errs []model.Error
	for _, home := range files {
		if !u.builtWith(src, home) {
			continue
		}
		for _, name := range home.declared() {
			if obj := pkg.Scope().Lookup(name.Name); obj != nil && declaresItself(obj) {
				if e, ok := u.asError(obj); ok && u.checkError(e, token.NoPos) == nil {
					errs = append(errs, e)
				}
			}
		}
	}
	return errs, nil
}

// declaresItself reports whether obj, if it is an error, is declared without a
// directive.
func declaresItself(obj types.Object) bool {
	if _, isType := obj.(*types.TypeName); !isType {
		return strings.HasPrefix(obj.Name(), "Err")
	}
	// A second name for one of the package's exported types adds nothing.
	named, ok := types.Unalias(obj.Type()).(*types.Named)
	repeats := ok && named.Obj() != obj && named.Obj().Pkg() == obj.Pkg() && named.Obj().Exported() && named.TypeArgs() == nil
	return obj.Exported() && !repeats
}

// asError returns obj as a declared error, if it is an error value or a
// concrete error type.
func (u *unit) asError(obj types.Object) (model.Error, bool) {
	e := model.Error{WireName: obj.Name(), Object: obj}
	if path := obj.Pkg().Path(); path != u.pkg.Path() {
		e.WireName = path + "." + obj.Name()
	}
	t := obj.Type()
	if _, isType := obj.(*types.TypeName); !isType {
		return e, isError(t)
	}
	if e.Type = t; !isError(t) {
		e.Type = types.NewPointer(t)
	}
	return e, isError(e.Type) && !types.IsInterface(t)
}

// isError looks for the method itself, as types.Implements says yes to a type
// that does not compile.
func isError(t types.Type) bool {
	want := errorType.Underlying().(*types.Interface).Method(0)
	got, _, _ := types.LookupFieldOrMethod(t, false, nil, want.Name())
	_, isMethod := got.(*types.Func)
	return isMethod && types.Identical(got.Type(), want.Type())
}

// checkError says why an error type cannot cross. It reports warnings at pos,
// if there is one.
func (u *unit) checkError(e model.Error, pos token.Pos) error {
	if e.Type == nil {
		return nil
	}
	if named, ok := e.Object.Type().(interface {
		TypeParams() *types.TypeParamList
		TypeArgs() *types.TypeList
	}); ok && named.TypeParams().Len() > named.TypeArgs().Len() {
		return fmt.Errorf("it is generic; declare an alias for each instance, as in type IntError = %s[int]", e.Object.Name())
	}
	findings := u.wire.CheckError(e.Type, e.Object.Pos())
	for _, f := range findings {
		if !f.Warning {
			return errors.New(f.Message)
		}
	}
	for _, f := range findings {
		if pos.IsValid() {
			u.warnf(pos, "%s", f.Message)
		}
	}
	return nil
}

// namedError resolves an argument of //do:errors.
func (u *unit) namedError(name inherit.Reference) (model.Error, error) {
	qualifier, ident := directive.SplitError(name.Text)
	path, err := u.errorPackage(name, qualifier)
	if err != nil {
		return model.Error{}, err
	}
	pkg := u.pkg
	if path != u.pkg.Path() {
		if pkg, err = u.Import(path); err != nil {
			return model.Error{}, fmt.Errorf("cannot load %s: %w", path, err)
		}
		if pkg.Name() == "main" || u.dependsOn(path, u.pkg.Path()) {
			return model.Error{}, fmt.Errorf("package %s cannot import %s, which is a program or imports it in turn; move the error", u.pkg.Name(), path)
		}
	}
	// Before the lookup: which unexported names an import shows depends on how it was compiled.
	if pkg != u.pkg {
		if err := u.canAccess(pkg, ident); err != nil {
			return model.Error{}, err
		}
	}
	obj := pkg.Scope().Lookup(ident)
	if obj == nil {
		return model.Error{}, fmt.Errorf("%s has no %s", path, ident)
	}
	e, ok := u.asError(obj)
	if !ok {
		return e, fmt.Errorf("%s is neither an error value nor a concrete error type", ident)
	}
	return e, u.checkError(e, name.Pos)
}

// errorPackage returns the import path that qualifier stands for. Go forbids
// an import that only a comment uses, so the file need not have one.
func (u *unit) errorPackage(name inherit.Reference, qualifier string) (string, error) {
	if qualifier == "" {
		return name.Package, nil
	}
	if path, ok := u.resolver.ImportPath(name.File, qualifier); ok {
		return path, nil
	}
	if !token.IsIdentifier(qualifier) {
		return qualifier, nil
	}
	if qualifier == name.File.Name.Name {
		return name.Package, nil
	}
	var paths []string
	for _, src := range u.files {
		if path, ok := u.resolver.ImportPath(src.syntax, qualifier); ok && name.Package == u.pkg.Path() && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		var err error
		if paths, err = u.standard(qualifier); err != nil {
			return "", err
		}
	}
	switch len(paths) {
	case 0:
		return "", fmt.Errorf("no package %s is imported or in the standard library; write its whole import path before the dot", qualifier)
	case 1:
		return paths[0], nil
	}
	return "", fmt.Errorf("%s could be %s; write the whole import path before the dot", qualifier, strings.Join(paths, " or "))
}
