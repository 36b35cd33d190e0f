package flow

import (
	"context"
	"errors"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/callerr"
)

// alwaysDeclared keep their identity in every history. The names are stored.
var alwaysDeclared = []callerr.Declaration{
	{Name: "context.Canceled", Sentinel: context.Canceled},
	{Name: "context.DeadlineExceeded", Sentinel: context.DeadlineExceeded},
	{Name: "do.ErrNotRun", Sentinel: do.ErrNotRun},
	{Name: "do.ErrOutcomeUnknown", Sentinel: do.ErrOutcomeUnknown},
	{Name: "do.ErrReplayed", Sentinel: do.ErrReplayed},
	{Name: "do.ErrKeyReused", Sentinel: do.ErrKeyReused},
	{Name: "do.ErrOverloaded", Sentinel: do.ErrOverloaded},
	{Name: "do.ErrFenced", Sentinel: do.ErrFenced},
	{Name: "do.ErrAbandoned", Sentinel: do.ErrAbandoned},
	{Name: "do.ErrForgotten", Sentinel: do.ErrForgotten},
	{Name: "do.ErrStreamCut", Sentinel: do.ErrStreamCut},
	{Name: "flow.ErrIDReused", Sentinel: ErrIDReused},
}

// A storedError is an error as the history stores it. An orchestrator only ever
// sees the error that is restored from one, even the first time, so it makes the
// same decisions on every execution.
type storedError struct {
	Text    string           `json:"text"`
	Matches []wire.Declared  `json:"matches,omitzero"`
	Call    *storedCallError `json:"call,omitzero"`
	Ticket  do.Ticket        `json:"ticket,omitzero"` // of a method's own error
}

// A storedCallError is the stored form of a [do.Error].
type storedCallError struct {
	Wrapped  bool         `json:"wrapped,omitzero"`
	Service  string       `json:"service"`
	Method   string       `json:"method"`
	Object   string       `json:"object,omitzero"`
	InDoubt  bool         `json:"inDoubt,omitzero"`
	Attempts int          `json:"attempts,omitzero"`
	Code     string       `json:"code,omitzero"`
	GaveUp   string       `json:"gaveUp,omitzero"`
	Ticket   do.Ticket    `json:"ticket,omitzero"`
	Cause    *storedError `json:"cause,omitzero"`
	First    *storedError `json:"first,omitzero"`
}

func storeError(err error, declared []callerr.Declaration) *storedError {
	if err == nil {
		return nil
	}
	f := &storedError{Text: err.Error()}
	f.Matches, _ = callerr.Describe(err, declared)
	if e, ok := errors.AsType[*do.Error](err); ok {
		f.Call = &storedCallError{
			Wrapped: err != error(e), //nolint:errorlint // asks whether it is that very error
			Service: e.Service, Method: e.Method, Object: e.Object,
			InDoubt: e.InDoubt, Attempts: e.Attempts, Code: e.Code, GaveUp: e.GaveUp, Ticket: e.Ticket,
			Cause: storeError(e.Cause, declared), First: storeError(e.First, declared),
		}
	} else {
		f.Ticket = do.TicketOf(err)
	}
	return f
}

func (f *storedError) restore(declared []callerr.Declaration) error {
	if f == nil {
		return nil
	}
	if c := f.Call; c != nil {
		e := &do.Error{
			CallInfo: do.CallInfo{Service: c.Service, Method: c.Method, Object: c.Object},
			InDoubt:  c.InDoubt, Attempts: c.Attempts, Code: c.Code, GaveUp: c.GaveUp, Ticket: c.Ticket,
			Cause: c.Cause.restore(declared), First: c.First.restore(declared),
		}
		if !c.Wrapped {
			return e
		}
		return callerr.Restore(f.Text, f.Matches, declared, e)
	}
	err := callerr.Restore(f.Text, f.Matches, declared)
	if f.Ticket != "" {
		return callerr.WithTicket(err, string(f.Ticket))
	}
	return err
}
