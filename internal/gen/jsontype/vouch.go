package jsontype

import (
	"cmp"
	"go/types"
	"iter"
	"maps"
	"strings"
)

// Vouch makes later checks pass over a type or a field, with all that is in it. The
// name is Type or Type.Field, after the name or the import path of a package and a dot.
func (c *Checker) Vouch(name string) { c.vouches[name] = false }

// Met reports whether a check has met what was vouched for under the name.
func (c *Checker) Met(name string) bool { return c.vouches[name] }

// Vouched returns the type names and fields that checks have passed over.
func (c *Checker) Vouched() iter.Seq[types.Object] { return maps.Keys(c.vouched) }

func (c *Checker) vouchesForType(t types.Type) bool {
	named := declaration(t)
	if alias, ok := t.(*types.Alias); ok && c.vouchesFor(cmp.Or(named, alias.Obj()), alias.Obj(), "") {
		return true
	}
	return named != nil && c.vouchesFor(named, named, "")
}

func (c *Checker) vouchesForField(owner types.Type, field *types.Var) bool {
	named := declaration(owner)
	return named != nil && c.vouchesFor(field.Origin(), named, "."+field.Name())
}

// vouchesFor reports whether there is a vouch for obj, which is named or one of its fields.
func (c *Checker) vouchesFor(obj types.Object, named *types.TypeName, field string) (found bool) {
	if len(c.vouches) == 0 || named.Pkg() == nil {
		return false
	}
	for _, pkg := range []string{named.Pkg().Path(), named.Pkg().Name()} {
		name := pkg + "." + named.Name() + field
		if _, ok := c.vouches[name]; ok {
			c.vouches[name], c.vouched[obj], found = true, true, true
		}
	}
	return found
}

// foreignName returns the name of a type as //do:vouch takes it, or "" if the type
// is in the package at hand or in the standard library.
func (c *Checker) foreignName(named *types.TypeName) string {
	pkg := named.Pkg()
	if pkg == nil || pkg.Path() == c.home {
		return ""
	}
	if host, _, _ := strings.Cut(pkg.Path(), "/"); !strings.Contains(host, ".") {
		return ""
	}
	return pkg.Name() + "." + named.Name()
}

// declaration returns the name of a defined type, or of the generic type that it is
// an instance of, and nil for any other type.
func declaration(t types.Type) *types.TypeName {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		return named.Origin().Obj()
	}
	return nil
}

// owner returns the type that declares a field of the struct t.
func (f Field) owner(t types.Type) types.Type {
	if len(f.Path) > 0 {
		return Deref(f.Path[len(f.Path)-1].Type())
	}
	return t
}

// Unsendable reports whether JSON can carry no value of t, or only nil, if t has no
// methods to encode it. Only //do:vouch lets such a type through.
func Unsendable(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return u.Info()&(types.IsBoolean|types.IsInteger|types.IsFloat|types.IsString) == 0
	case *types.Chan, *types.Signature:
		return true
	case *types.Interface:
		_, param := types.Unalias(t).(*types.TypeParam)
		return !param && u.NumMethods() > 0
	case *types.Map:
		_, param := types.Unalias(u.Key()).(*types.TypeParam)
		return !param && !Is(u.Key(), types.IsString|types.IsInteger) && !MarshalsText(u.Key())
	}
	return false
}
