package parser

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"

	"github.com/dogen/dogen/internal/gen/model"
)

// checkNameable reports a type that the generated code for iface cannot write
// down. An embedded method's signature was written in another scope.
func (u *unit) checkNameable(iface *model.Interface, t types.Type, pos token.Pos, what string) {
	for _, obj := range model.Mentions(t) {
		if err := u.canName(iface, obj); err != nil {
			u.errorf(pos, "%s: %v", what, err)
		}
	}
}

func (u *unit) canName(iface *model.Interface, obj types.Object) error {
	if obj.Pkg() != nil && obj.Pkg().Path() != u.pkg.Path() {
		return u.canAccess(obj.Pkg(), obj.Name())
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

// canAccess says why the unit cannot refer to a name in another package.
func (u *unit) canAccess(pkg *types.Package, ident string) error {
	name := pkg.Name() + "." + ident
	switch {
	case !token.IsExported(ident):
		return fmt.Errorf("%s is unexported, so code in package %s cannot name it; export it", name, u.pkg.Name())
	case !mayImport(u.folder.path, pkg.Path()):
		return fmt.Errorf("%s is in %s, which package %s may not import; use one from a public package", name, pkg.Path(), u.pkg.Name())
	}
	return nil
}

// expandAliases replaces the aliases in t that the unit cannot name, such as another
// package's own any, by what they stand for. The type stays identical.
func (u *unit) expandAliases(t types.Type) types.Type {
	if !slices.ContainsFunc(model.Mentions(t), u.isHiddenAlias) {
		return t
	}
	switch t := t.(type) {
	case *types.Alias:
		if u.isHiddenAlias(t.Obj()) {
			return u.expandAliases(t.Rhs())
		}
		return u.expandInstance(t, t.Origin(), t.TypeArgs())
	case *types.Named:
		return u.expandInstance(t, t.Origin(), t.TypeArgs())
	case *types.Pointer:
		return types.NewPointer(u.expandAliases(t.Elem()))
	case *types.Slice:
		return types.NewSlice(u.expandAliases(t.Elem()))
	case *types.Array:
		return types.NewArray(u.expandAliases(t.Elem()), t.Len())
	case *types.Map:
		return types.NewMap(u.expandAliases(t.Key()), u.expandAliases(t.Elem()))
	case *types.Struct:
		fields, tags := slices.Collect(t.Fields()), make([]string, t.NumFields())
		for i, f := range fields {
			// An embedded field is named after its type as written.
			if tags[i] = t.Tag(i); !f.Embedded() {
				fields[i] = types.NewField(f.Pos(), f.Pkg(), f.Name(), u.expandAliases(f.Type()), false)
			}
		}
		return types.NewStruct(fields, tags)
	case *types.Signature:
		return types.NewSignatureType(nil, nil, nil, u.expandTuple(t.Params()), u.expandTuple(t.Results()), t.Variadic())
	}
	return t
}

func (u *unit) expandInstance(t, origin types.Type, args *types.TypeList) types.Type {
	var respelled []types.Type
	for arg := range args.Types() {
		respelled = append(respelled, u.expandAliases(arg))
	}
	if instance, err := types.Instantiate(nil, origin, respelled, false); err == nil {
		return instance
	}
	return t
}

func (u *unit) expandTuple(tuple *types.Tuple) *types.Tuple {
	var vars []*types.Var
	for v := range tuple.Variables() {
		vars = append(vars, types.NewParam(v.Pos(), v.Pkg(), v.Name(), u.expandAliases(v.Type())))
	}
	return types.NewTuple(vars...)
}

func (u *unit) isHiddenAlias(obj types.Object) bool {
	name, ok := obj.(*types.TypeName)
	return ok && name.IsAlias() && obj.Pkg() != nil && obj.Pkg().Path() != u.pkg.Path() && u.canAccess(obj.Pkg(), obj.Name()) != nil
}

func isInvalid(t types.Type) bool { return t.Underlying() == types.Typ[types.Invalid] }

// isBroken reports whether spelling t would spell a type that did not compile.
func isBroken(t types.Type) bool { return slices.Contains(model.Mentions(t), model.Broken) }
