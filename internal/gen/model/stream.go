package model

import (
	"go/types"
	"slices"
)

// IsNamed reports whether t is the named type of a package, or an instance of it.
func IsNamed(t types.Type, path, name string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Name() == name && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == path
}

// IsUpload reports whether a parameter of type t is a stream.
func IsUpload(t types.Type) bool { return IsNamed(t, "io", "Reader") }

// ResultStream reports whether a result of type t is a stream, and returns the type of its
// items, unless it is one of bytes.
func ResultStream(t types.Type) (item types.Type, ok bool) {
	if IsNamed(t, "iter", "Seq2") {
		if args := types.Unalias(t).(*types.Named).TypeArgs(); args.Len() == 2 && types.Identical(args.At(1), types.Universe.Lookup("error").Type()) {
			return args.At(0), true
		}
	}
	return nil, IsNamed(t, "io", "ReadCloser")
}

// HasStream reports whether a method has a stream in either direction.
func HasStream(sig *types.Signature) bool {
	for v := range sig.Results().Variables() {
		if _, ok := ResultStream(v.Type()); ok {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(sig.Params().Variables()), func(v *types.Var) bool { return IsUpload(v.Type()) })
}
