package callerr

import (
	"errors"
	"time"
)

// A mark on an error is a claim by whoever returns it: a method says that it did
// nothing, or a sender that it sent nothing. It is true of that one return, so an
// error loses its marks on its way to the caller. See [Unmarked].

// A TryAgainError is what do.TryAgain returns.
type TryAgainError struct {
	Err   error
	After time.Duration
}

func (e *TryAgainError) Error() string { return e.Err.Error() }
func (e *TryAgainError) Unwrap() error { return e.Err }

// A NotSentError proves that no server has processed an attempt.
type NotSentError struct {
	Err error
	// Final says that a retry would fare no better, and Misconfigured that only a
	// change to the program or its settings would.
	Final, Misconfigured bool
}

func (e *NotSentError) Error() string { return e.Err.Error() }
func (e *NotSentError) Unwrap() error { return e.Err }

// NotSent marks the error of an attempt that was not sent, and may be retried.
func NotSent(err error) error { return &NotSentError{Err: err} }

// AsNotSent returns the mark on a sender's error, or nil.
func AsNotSent(err error) *NotSentError {
	// Not errors.As: in a join, the mark would speak for only one of several sends.
	for ; err != nil; err = errors.Unwrap(err) {
		if mark, ok := err.(*NotSentError); ok { //nolint:errorlint // see above
			return mark
		}
	}
	return nil
}

// Unmarked returns an error that reads and matches as err does, but has no mark. Code
// that passes it on then claims nothing for itself.
func Unmarked(err error) error {
	if mark, ok := err.(*NotSentError); ok { //nolint:errorlint // the usual case needs no wrapper
		return Unmarked(mark.Err)
	}
	if _, again := errors.AsType[*TryAgainError](err); again || AsNotSent(err) != nil {
		return &unmarkedError{err}
	}
	return err
}

// An unmarkedError has no Unwrap, through which the marks would show.
type unmarkedError struct{ error }

func (e *unmarkedError) Is(target error) bool { return errors.Is(e.error, target) }

func (e *unmarkedError) As(target any) bool {
	_, isMark := target.(**TryAgainError)
	return !isMark && errors.As(e.error, target)
}
