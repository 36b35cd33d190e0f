// Package callerr carries errors from a method to its caller: it turns an error
// into a problem document, and a problem document back into an error.
package callerr

import "errors"

// The classes and causes of failures. Package do exports and documents them.
var (
	ErrNotRun               = errors.New("not run")
	ErrOutcomeUnknown       = errors.New("outcome unknown")
	ErrReplayed       error = replayedError{}
	ErrKeyReused            = errors.New("key reused")
	ErrOverloaded           = errors.New("overloaded")
)

type replayedError struct{}

func (replayedError) Error() string { return "replay rejected" }
func (replayedError) Unwrap() error { return ErrOutcomeUnknown }
