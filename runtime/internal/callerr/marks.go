package callerr

import (
	"errors"
	"time"
)

// A TryAgainError is what do.TryAgain returns.
type TryAgainError struct {
	Err   error
	After time.Duration
}

func (e *TryAgainError) Error() string { return e.Err.Error() }
func (e *TryAgainError) Unwrap() error { return e.Err }

// NotSent marks an error as one that proves that no byte of an attempt can have
// reached a server.
func NotSent(err error) error { return notSentError{err} }

type notSentError struct{ error }

func (e notSentError) Unwrap() error { return e.error }

// IsNotSent reports whether a sender's error has the mark of [NotSent].
func IsNotSent(err error) bool {
	// Not errors.As: that would also find the mark on another call's failure inside err.
	for ; err != nil; err = errors.Unwrap(err) {
		if _, ok := err.(notSentError); ok { //nolint:errorlint // see above
			return true
		}
	}
	return false
}
