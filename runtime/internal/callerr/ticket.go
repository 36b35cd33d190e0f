package callerr

import (
	"errors"

	"github.com/dogen/dogen/internal/shared/wire"
)

// The causes that settling adds. Package do exports and documents them.
var (
	ErrFenced    = errors.New("fenced")
	ErrAbandoned = errors.New("abandoned")
	ErrForgotten = errors.New("forgotten")
)

// settleCause returns the error for a problem that only settling gives, or else nil.
func settleCause(p *wire.Problem) error {
	var cause error
	switch {
	case p.Code == wire.Fenced || p.Code == wire.NotRun:
		cause = ErrFenced
	case p.Reason == wire.ReasonAbandoned:
		cause = ErrAbandoned
	case p.Reason == wire.ReasonForgotten:
		cause = ErrForgotten
	case p.Reason == wire.ReasonKeyReused:
		cause = ErrKeyReused
	case p.Reason == wire.ReasonUnrecorded:
		cause = ErrReplayed
	default:
		return nil
	}
	return &settleError{p.Detail, cause}
}

// A settleError has the server's words, which say more than those of its cause.
type settleError struct {
	text  string
	cause error
}

func (e *settleError) Error() string { return e.text }
func (e *settleError) Unwrap() error { return e.cause }

// A TicketedError is a method's own error that leaves its call's outcome unknown.
type TicketedError struct {
	error
	ticket string
}

// WithTicket returns err with a ticket, which its text does not show.
func WithTicket(err error, ticket string) error { return &TicketedError{err, ticket} }

// Ticket returns the ticket.
func (e *TicketedError) Ticket() string { return e.ticket }

func (e *TicketedError) Unwrap() error { return e.error }
