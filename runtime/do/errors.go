package do

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/message"
)

// The two classes of failure. Every error that is not the method's own matches
// exactly one.
var (
	// ErrNotRun means that this call certainly did not run the method.
	ErrNotRun = callerr.ErrNotRun

	// ErrOutcomeUnknown means that the method may have run, in whole or in part.
	ErrOutcomeUnknown = callerr.ErrOutcomeUnknown
)

// Causes that a failure may match besides its class.
var (
	// ErrReplayed means that the server has let a call with this key run, and
	// has no outcome to give. It is a case of [ErrOutcomeUnknown].
	ErrReplayed = callerr.ErrReplayed

	// ErrKeyReused means that the key was used before with other arguments.
	ErrKeyReused = callerr.ErrKeyReused

	// ErrOverloaded means that the server has no room. It is never retried.
	ErrOverloaded = callerr.ErrOverloaded
)

// An Error is the failure of a call, as opposed to the method's own error. With
// [errors.Is] and [errors.As] it matches its class, Cause and First. One in
// doubt matches no declared error.
type Error struct {
	CallInfo
	// InDoubt gives the class: [ErrOutcomeUnknown] if set, else [ErrNotRun].
	InDoubt bool
	// Attempts counts the attempts. It is 0 if the call failed before the first.
	Attempts int
	// Code is the code of the server's answer to the last attempt, such as
	// "forbidden". It is empty if no dispatcher answered.
	Code string
	// GaveUp says why a failure that might pass was not retried: "retries" (none
	// were left), "timeout", "budget" (the transport's), "upstream" (a caller
	// further up is retrying), or "upload" (it has been read, and cannot seek back).
	// It is empty otherwise.
	GaveUp string
	// Cause is what ended the call.
	Cause error
	// First is why the first attempt failed. It is nil if that is Cause.
	First error
	// Ticket is what [TicketOf] returns. The error's text never shows it.
	Ticket Ticket `json:"-"`
}

// newError returns the error of a call that was not answered.
func newError(target message.Target, e client.Ending) error {
	failure := &Error{CallInfo: CallInfo(target), InDoubt: e.InDoubt, Attempts: e.Attempts, Code: e.Code, GaveUp: string(e.Stop), Cause: e.Last, Ticket: Ticket(e.Ticket)}
	if e.Attempts > 1 || e.First != nil && !errors.Is(e.Last, e.First) {
		failure.First = e.First
	}
	if e.InDoubt {
		failure.Cause, failure.First = callerr.TextOnly(failure.Cause), callerr.TextOnly(failure.First)
	}
	failure.Cause, failure.First = callerr.Unmarked(failure.Cause), callerr.Unmarked(failure.First)
	return failure
}

var gaveUpText = map[retry.Stop]string{
	retry.WindowClosed: "; no time for a retry",
	retry.BudgetSpent:  "; the transport's retry budget is spent",
	retry.Upstream:     "; not retried, since a caller upstream is retrying",
	retry.UploadSpent:  "; not retried, since the upload has been read and cannot seek back",
}

// Error says which call failed, whether it ran, and why.
func (e *Error) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%v: %v", e.CallInfo, e.class())
	if e.Attempts > 1 {
		fmt.Fprintf(&b, " after %d attempts", e.Attempts)
	}
	fmt.Fprintf(&b, ": %v%s", e.Cause, gaveUpText[retry.Stop(e.GaveUp)])
	if e.First != nil && e.First.Error() != fmt.Sprint(e.Cause) {
		fmt.Fprintf(&b, " (first attempt: %v)", e.First)
	}
	return b.String()
}

func (e *Error) class() error {
	if e.InDoubt {
		return ErrOutcomeUnknown
	}
	return ErrNotRun
}

// Is reports whether target is the error's class or one of its causes. There is
// no Unwrap: a cause may be another call's failure, whose class must not show.
func (e *Error) Is(target error) bool {
	switch {
	case target == ErrNotRun, target == ErrOutcomeUnknown:
		return target == e.class()
	case target == ErrReplayed && !e.InDoubt:
		return false
	}
	return errors.Is(e.Cause, target) || errors.Is(e.First, target)
}

// As finds target among the error's causes.
func (e *Error) As(target any) bool {
	return errors.As(callerr.Unmarked(e.Cause), target) || errors.As(callerr.Unmarked(e.First), target)
}

// TryAgain is what a method returns when it did nothing and wants to be retried,
// no sooner than after. Its key is freed. If the stub runs out of retries, the
// call fails with an error that matches err and [ErrNotRun].
//
// It works in the functions given to [WithCaller] and [WithGuard], and in an
// object's open function, too. It does not cross the wire: passing on the error
// of another service that used it frees nothing.
func TryAgain(err error, after time.Duration) error {
	if err == nil {
		err = errors.New("try again")
	}
	return &callerr.TryAgainError{Err: err, After: max(after, 0)}
}
