package do

import (
	"context"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/client/httpclient"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// A Ticket names a call whose outcome is unknown, so that a generated settler can
// find out what became of it:
//
//	_, err := cart.Checkout(ctx, order)
//	if errors.Is(err, do.ErrOutcomeUnknown) {
//		receipt, err = NewCartSettler(transport).Checkout(ctx, do.TicketOf(err))
//	}
//
// It is one line of ASCII, which can be stored and used by another process. It
// holds the call's key and its object's name, but no argument.
type Ticket string

// Causes that come with settling.
var (
	// ErrFenced means that a settle has found that the call did not run, and has made
	// sure that it never will. The server refuses its key, except to a [Redo].
	ErrFenced = callerr.ErrFenced

	// ErrAbandoned is why a settle ends unknown if the server stopped inside the
	// method. An operator can resolve such a call with dogenctl.
	ErrAbandoned = callerr.ErrAbandoned

	// ErrForgotten is why a settle ends unknown if the call is so old that the ledger
	// may have deleted its record, or is older than the ledger.
	ErrForgotten = callerr.ErrForgotten
)

// TicketOf returns the ticket of the call that failed with err. It is empty unless
// the outcome is unknown, and also if the method is retryable: call that again.
// The error of a settle has a ticket too, which takes the place of the one given.
// Of several joined errors, it returns the first ticket.
func TicketOf(err error) Ticket {
	switch err := err.(type) { //nolint:errorlint // errors.As would stop at a failure that has no ticket
	case *Error:
		return err.Ticket
	case *callerr.TicketedError:
		return Ticket(err.Ticket())
	case interface{ Unwrap() error }:
		return TicketOf(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, joined := range err.Unwrap() {
			if ticket := TicketOf(joined); ticket != "" {
				return ticket
			}
		}
	case interface{ As(any) bool }:
		if failure := (*Error)(nil); err.As(&failure) {
			return failure.Ticket
		}
	}
	return ""
}

// NewTicket makes a ticket for a caller that has no error to take one from, as after
// a crash. The key is the one that it chose, with [WithKey] or //do:key. The time
// must be no later than the first send: a later one can get a false "not run".
//
// The ticket serves for whichever method it is given to.
func NewTicket(key string, before time.Time) Ticket {
	if before.IsZero() {
		before = time.UnixMicro(1)
	}
	return Ticket((&wire.Ticket{Key: key, Chosen: true, Sent: before}).Encode())
}

// ForCaller returns the ticket with the identity that the server's [WithCaller] found
// for the call. Such a server refuses to settle a ticket that names no caller, or
// another than the settle's own credentials do.
func (t Ticket) ForCaller(caller string) Ticket {
	return t.edit(func(t *wire.Ticket) { t.Caller = &caller })
}

// ForObject returns a ticket from [NewTicket] with the name of the object that was
// called. A ticket that names an object already is returned as it is.
func (t Ticket) ForObject(name string) Ticket {
	return t.edit(func(t *wire.Ticket) {
		if t.Object == "" {
			t.Object = name
		}
	})
}

// edit leaves a damaged ticket as it is, for its use to report.
func (t Ticket) edit(change func(*wire.Ticket)) Ticket {
	parsed, err := wire.ParseTicket(string(t))
	if err != nil {
		return t
	}
	change(&parsed)
	return Ticket(parsed.Encode())
}

// Redo makes a call that was settled as not run, after all:
//
//	receipt, err := cart.Checkout(do.Redo(ctx, ticket), order)
//
// The method runs at most once however often this is done with one ticket, and sees
// the same [Key] and [DeriveKey] as the first call. A redo that gets no outcome
// ends unknown, even if it was not sent: settle the ticket of its error. A call to another
// method, or with other arguments, is not sent.
func Redo(ctx context.Context, t Ticket) context.Context {
	s := *scope.From(ctx)
	s.Redo = new(string(t))
	return scope.With(ctx, s)
}

// LogTickets logs the ticket of each call whose outcome is unknown, at Warn, to the
// logger of [WithLogger] or else to slog's default. A ticket holds the call's key.
func LogTickets() TransportOption {
	return transportOption(func(c *client.Config) { c.LogTickets = true })
}

// NewSettleRequest returns the request that settles a plain HTTP request, given that
// request's method and URL. Add the same credentials, and send it through a
// [RoundTripper], which returns the stored response or an [*Error] as a settler does.
//
// Send it only to a route behind a [Middleware]. Any other handler would see a
// request with that method and a small JSON body.
func NewSettleRequest(ctx context.Context, method, url string, t Ticket) (*http.Request, error) {
	return httpclient.NewSettleRequest(ctx, method, url, string(t))
}

// TicketOfResponse is [TicketOf] for a proxy's 502, 503 or 504, which a [RoundTripper]
// returns without an error although the outcome is unknown. It is empty for any other
// response.
func TicketOfResponse(r *http.Response) Ticket { return Ticket(httpclient.TicketOf(r)) }
