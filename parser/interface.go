package parser

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/gen/model"
)

// iface builds and checks the model of an annotated type. It returns nil if
// that is no usable interface.
func (u *unit) iface(src *file, spec *ast.TypeSpec) *model.Interface {
	name := spec.Name.Name
	obj, ok := u.pkg.Scope().Lookup(name).(*types.TypeName)
	if !ok || obj.Pos() != spec.Name.Pos() {
		u.errorf(spec.Pos(), "%s is blank or declared twice; give the interface a name of its own", name)
		return nil
	}
	methodSet, ok := obj.Type().Underlying().(*types.Interface)
	switch {
	case isInvalid(obj.Type()):
		u.errorf(spec.Pos(), "%s does not compile", name)
		u.explainBroken(spec.Type.Pos())
		return nil
	case !ok:
		u.errorf(spec.Pos(), "%s is not an interface; move its directives to one", name)
		return nil
	case !methodSet.IsMethodSet():
		u.errorf(spec.Pos(), "%s is a constraint, which no stub can implement; keep only its methods", name)
		return nil
	}

	resolved, diags := u.resolver.Resolve(u.pkg.Path(), name)
	u.diags = append(u.diags, diags...)
	for _, part := range resolved.Specs {
		u.reportTypeErrors(part.Pos(), part.End())
	}
	for embedded := range methodSet.EmbeddedTypes() {
		if isInvalid(embedded) {
			u.explainBroken(spec.Pos())
		}
	}
	if methodSet.NumMethods() == 0 && !diags.Failed() {
		u.errorf(spec.Pos(), "%s has no methods; add one, or remove its directives", name)
	}

	iface := &model.Interface{
		Name: name, WireName: resolved.WireName, Doc: resolved.Doc, Pos: u.fset.Position(spec.Pos()),
		Type: obj, Object: resolved.Object, Errors: u.declaredErrors(src, resolved),
	}
	// An alias of an instance has none of its own, though the instance's origin does.
	if spec.TypeParams != nil {
		generic := obj.Type().(interface{ TypeParams() *types.TypeParamList })
		iface.TypeParams = slices.Collect(generic.TypeParams().TypeParams())
	}
	for _, param := range iface.TypeParams {
		if pos := param.Obj().Pos(); isBroken(param.Constraint()) {
			u.errorf(pos, "the constraint of %s does not compile", param)
			u.explainBroken(pos)
		}
	}
	u.checkNames(iface)

	funcs := map[string]*types.Func{}
	for fn := range methodSet.Methods() {
		funcs[fn.Name()] = fn
	}
	for _, m := range resolved.Methods {
		if fn := funcs[m.Name]; fn != nil {
			iface.Methods = append(iface.Methods, u.method(iface, fn, m))
			delete(funcs, m.Name)
		}
	}
	if !diags.Failed() {
		// Only the predeclared error has a method and no declaration.
		for name := range funcs {
			u.errorf(spec.Pos(), "%s: %s", name, needsContext)
		}
	}
	return iface
}

// checkNames reports names that the generated code needs and cannot have.
func (u *unit) checkNames(iface *model.Interface) {
	const clash = "%s is a name that dogen generates for %s; rename one of them"
	for _, test := range u.folder.files(inTest) {
		for _, name := range test.declared() {
			if test.syntax.Name.Name == u.pkg.Name() && slices.Contains(iface.Declared(), name.Name) {
				u.errorf(name.Pos(), clash, name.Name, iface.Name)
			}
		}
	}
	for _, name := range iface.Declared() {
		// A file's imports clash with the package's declarations too.
		for _, scope := range append(slices.Collect(u.pkg.Scope().Children()), u.pkg.Scope()) {
			if other := scope.Lookup(name); other != nil {
				u.errorf(u.within(other.Pos(), iface.Type.Pos()), clash, name, iface.Name)
			}
		}
	}
	needed := []string{"error", "nil", "true"}
	if iface.Object {
		needed = append(needed, "string")
	}
	for _, name := range needed {
		if other := u.pkg.Scope().Lookup(name); other != nil {
			u.errorf(other.Pos(), "this hides the predeclared %s, which generated code needs; rename it", name)
		}
	}
	needed = append(append(needed, iface.Name), iface.Declared()...)
	for _, param := range iface.TypeParams {
		if obj := param.Obj(); slices.Contains(needed, obj.Name()) {
			u.errorf(obj.Pos(), "this type parameter hides %s, which generated code needs; rename it", obj.Name())
		}
	}
}

// within returns pos if that is in the unit, where the user can act on it, and
// otherwise fallback.
func (u *unit) within(pos, fallback token.Pos) token.Pos {
	if u.fileAt(pos) != nil {
		return pos
	}
	return fallback
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
