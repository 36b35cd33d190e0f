package parser

import (
	"go/token"
	"go/types"

	"github.com/dogen/dogen/internal/gen/model"
)

// isNamed reports whether t is the named type of a package, or an instance of it.
func isNamed(t types.Type, path, name string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Name() == name && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == path
}

// resultStream reports whether a result is a stream, and returns the type of its items, if
// it is not one of bytes.
func resultStream(t types.Type) (item types.Type, ok bool) {
	if isNamed(t, "iter", "Seq2") {
		if args := types.Unalias(t).(*types.Named).TypeArgs(); args.Len() == 2 && types.Identical(args.At(1), errorType) {
			return args.At(0), true
		}
	}
	return nil, isNamed(t, "io", "ReadCloser")
}

// checkStreams checks what a method may not have beside a stream.
func (u *unit) checkStreams(m *model.Method, pos token.Pos) {
	if countStreams(m.Params) > 1 {
		u.errorf(pos, "%s: a method may have only one io.Reader parameter; make a call for each, or use []byte", m.Name)
	}
	switch out := countStreams(m.Results); {
	case out > 1:
		u.errorf(pos, "%s: a method may have only one result stream; make a method for each", m.Name)
	case out == 0:
	case m.Policy.Transactional:
		u.errorf(pos, "%s: a result stream cannot be stored, as //do:transactional needs; return the stream from a method without it", m.Name)
	case m.Key != "":
		u.errorf(pos, "%s: a result stream cannot be stored, and //do:key implies replay=result; choose the key with do.WithKey", m.Name)
	case m.Policy.ReplayResult:
		u.errorf(pos, "%s: a result stream cannot be stored, as replay=result needs; write //do:retry replay=reject on the method", m.Name)
	}
}

func countStreams(values []model.Value) (n int) {
	for _, v := range values {
		if v.Stream {
			n++
		}
	}
	return n
}
