package callerr

import (
	"fmt"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
)

// FromProblem returns the error that a problem document stands for.
func FromProblem(p *wire.Problem, declarations []Declaration) error {
	if err := settleCause(p); err != nil {
		return err
	}
	declarations = append(declarations, ContextErrors...)
	switch p.Code {
	case wire.MethodError:
		if p.Doubt {
			return Restore(p.Detail, p.Errors, declarations, ErrOutcomeUnknown)
		}
		return Restore(p.Detail, p.Errors, declarations)
	case wire.Replayed:
		return ErrReplayed
	case wire.KeyReused:
		return fmt.Errorf("%w: %s", ErrKeyReused, p.Detail)
	case wire.Overloaded:
		return fmt.Errorf("%w: %s", ErrOverloaded, p.Detail)
	case wire.OutcomeUnknown, wire.InProgress, wire.Panic:
		return &remoteError{p.Detail, restoreAll(p.Errors, declarations)}
	}
	return &remoteError{strings.ReplaceAll(p.Code, "_", " ") + ": " + p.Detail, restoreAll(p.Errors, declarations)}
}

// TextOnly takes the declared errors out of a server's answer. They speak of one
// attempt: a call in doubt must not pass for "declined", when another attempt may
// have charged.
func TextOnly(err error) error {
	if remote, ok := err.(*remoteError); ok { //nolint:errorlint // FromProblem returns it bare
		return &remoteError{text: remote.text}
	}
	return err
}
