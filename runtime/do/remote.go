package do

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dogen/dogen/internal/wire"
)

// maxDetail bounds an error's text on the wire.
const maxDetail = 64 << 10

const hidden = "the server hides the text of this error"

// textOf returns what callers may see of an error that a type's own JSON methods
// may have written.
func (s *server) textOf(err error) string {
	if s.hideErrors {
		return hidden
	}
	return err.Error()
}

// problemOf returns the problem document for an error from user code. It has
// the given code unless the error is a [TryAgain].
func (s *server) problemOf(code string, err error, declarations []wire.Declaration) *wire.Problem {
	// The classes speak of one call, so they never travel as a declared error.
	declarations = slices.DeleteFunc(declarations, func(d wire.Declaration) bool { return errors.Is(d.Sentinel, ErrNotRun) })
	declared, matched := wire.Describe(err, declarations)
	ofContext, _ := wire.Describe(err, wire.ContextErrors)

	p := wire.NewProblem(code, err.Error())
	if s.hideErrors {
		p.Detail = cmp.Or(hideCauses(declared, matched), hidden)
	}
	if len(p.Detail) > maxDetail {
		p.Detail = p.Detail[:maxDetail] + "…"
	}
	p.Errors = append(declared, ofContext...)
	if again, ok := asTryAgain(err); ok {
		p.Code, p.Status, p.RetryAfter = wire.Unavailable, http.StatusServiceUnavailable, wire.CeilMicros(again.after)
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

// A remoteError is an error from the other side: its text, and what it matches.
type remoteError struct {
	text    string
	matches []error
}

func (e *remoteError) Error() string   { return e.text }
func (e *remoteError) Unwrap() []error { return e.matches }

// textOnly takes the declared errors out of a server's answer. They speak of one
// attempt: a call in doubt must not pass for "declined", when another attempt may
// have charged.
func textOnly(err error) error {
	if remote, ok := err.(*remoteError); ok { //nolint:errorlint // errorOf returns it bare
		return &remoteError{text: remote.text}
	}
	return err
}

// errorOf returns the error that a problem document stands for.
func errorOf(p *wire.Problem, declarations []wire.Declaration) error {
	matches := wire.Restore(p.Errors, append(declarations, wire.ContextErrors...))
	switch p.Code {
	case wire.MethodError:
		if p.Doubt {
			matches = append(matches, ErrOutcomeUnknown)
		} else if len(matches) == 1 && p.Errors[0].Fields == nil && len(p.Errors) == 1 && matches[0].Error() == p.Detail {
			return matches[0] // a bare sentinel, so that == works too
		}
		return &remoteError{p.Detail, matches}
	case wire.Replayed:
		return ErrReplayed
	case wire.KeyReused:
		return fmt.Errorf("%w: %s", ErrKeyReused, p.Detail)
	case wire.Overloaded:
		return fmt.Errorf("%w: %s", ErrOverloaded, p.Detail)
	case wire.OutcomeUnknown, wire.InProgress, wire.Panic:
		return &remoteError{p.Detail, matches}
	}
	return &remoteError{strings.ReplaceAll(p.Code, "_", " ") + ": " + p.Detail, matches}
}
