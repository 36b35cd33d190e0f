package parser

import (
	"fmt"
	"go/token"
	"go/types"
	"strings"

	"github.com/dogen/dogen/internal/model"
)

// checkSpelling reports a type that the generated code for iface cannot write
// down. An embedded method's signature was written in another scope.
func (u *unit) checkSpelling(iface *model.Interface, t types.Type, pos token.Pos, what string) {
	for _, obj := range model.Mentions(t) {
		if err := u.spell(iface, obj); err != nil {
			u.errorf(pos, "%s: %v", what, err)
		}
	}
}

func (u *unit) spell(iface *model.Interface, obj types.Object) error {
	if obj.Pkg() != nil && obj.Pkg().Path() != u.pkg.Path() {
		return u.reach(obj)
	}
	if _, isType := obj.(*types.TypeName); !isType {
		return nil
	}
	for _, param := range iface.TypeParams {
		if param.Obj().Name() == obj.Name() {
			return fmt.Errorf("its type %s is hidden by the type parameter of %s with that name; rename the type parameter", obj.Name(), iface.Name)
		}
	}
	if own := u.pkg.Scope().Lookup(obj.Name()); obj.Pkg() == nil && own != nil && !types.Identical(own.Type(), obj.Type()) {
		return fmt.Errorf("the predeclared %s is hidden by this package's own; rename that", obj.Name())
	}
	return nil
}

// reach says why the unit cannot refer to an object of another package.
func (u *unit) reach(obj types.Object) error {
	name := obj.Pkg().Name() + "." + obj.Name()
	switch {
	case !obj.Exported():
		return fmt.Errorf("%s is unexported, so code in package %s cannot name it; export it", name, u.pkg.Name())
	case !mayImport(u.folder.path, obj.Pkg().Path()):
		return fmt.Errorf("%s is in %s, which package %s may not import; use one from a public package", name, obj.Pkg().Path(), u.pkg.Name())
	}
	return nil
}

func isInvalid(t types.Type) bool { return t.Underlying() == types.Typ[types.Invalid] }

// isBroken reports whether spelling t would spell a type that did not compile.
func isBroken(t types.Type) bool {
	return strings.Contains(types.TypeString(t, nil), types.Typ[types.Invalid].Name())
}
