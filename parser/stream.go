package parser

import (
	"go/token"

	"github.com/dogen/dogen/internal/gen/model"
)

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
