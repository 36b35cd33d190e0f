package callerr

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
)

// maxDetail bounds an error's text on the wire.
const maxDetail = 64 << 10

const hidden = "the server hides the text of this error"

// Text returns what callers may see of an error that a type's own JSON methods
// may have written.
func Text(err error, hide bool) string {
	if hide {
		return hidden
	}
	return err.Error()
}

// ToProblem returns the problem document for an error from user code. It has
// the given code unless the error is a [TryAgainError]. With hide, only the text
// of declared errors travels.
func ToProblem(code string, err error, declarations []Declaration, hide bool) *wire.Problem {
	// The classes speak of one call, so they never travel as a declared error.
	declarations = slices.DeleteFunc(declarations, func(d Declaration) bool { return errors.Is(d.Sentinel, ErrNotRun) })
	declared, matched := Describe(err, declarations)
	ofContext, _ := Describe(err, ContextErrors)

	p := wire.NewProblem(code, err.Error())
	if hide {
		p.Detail = cmp.Or(hideCauses(declared, matched), hidden)
	}
	if len(p.Detail) > maxDetail {
		p.Detail = p.Detail[:maxDetail] + "…"
	}
	p.Errors = append(declared, ofContext...)
	if again, ok := errors.AsType[*TryAgainError](err); ok {
		p.Code, p.Status, p.RetryAfter = wire.Unavailable, http.StatusServiceUnavailable, wire.CeilMicros(again.After)
		p.Released = true
	} else if code == wire.MethodError && len(declared) > 0 {
		p.Status = http.StatusBadRequest
	}
	return p
}

// hideCauses takes the errors that declared ones wrap out of them, and returns
// the text that may be shown.
func hideCauses(declared []wire.Declared, matched []error) string {
	texts := make([]string, len(declared))
	for i, d := range declared {
		switch matched[i].(type) { //nolint:errorlint // asks whether this very error wraps another
		case interface{ Unwrap() error }, interface{ Unwrap() []error }:
			texts[i] = d.Name
		default:
			if texts[i] = d.Name; len(d.Causes) == 0 {
				texts[i] = matched[i].Error()
			}
		}
		for field := range d.Causes {
			d.Causes[field] = "hidden"
		}
	}
	return strings.Join(slices.Compact(texts), "; ")
}
