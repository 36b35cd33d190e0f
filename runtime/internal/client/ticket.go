package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// settlePause separates the settles that wait for one running call.
const settlePause = 50 * time.Millisecond

// ErrInOrchestration refuses a settle or a redo that a run's history would not hold.
var ErrInOrchestration = errors.New("an orchestrator cannot settle or redo a call itself; do that inside a step")

// RedoOf returns the ticket of the redo that do.Redo asked for, which must be of a
// call to target. It is nil if the call is no redo.
func RedoOf(s *scope.Scope, target message.Target) (*wire.Ticket, error) {
	if s.Redo == nil {
		return nil, nil
	}
	if s.Replayed() {
		return nil, ErrInOrchestration
	}
	t, err := wire.ParseTicket(*s.Redo)
	if err != nil {
		return nil, err
	}
	if t.Redo++; t.Redo > wire.MaxRedos {
		return nil, fmt.Errorf("the call has been redone %d times, which is the limit", wire.MaxRedos)
	}
	return &t, t.Bind(target.Service, target.Method, target.Object)
}

// NewTicket returns the ticket of a call whose attempts were like first, and ended
// as e. If it was a redo, that is the redo's.
func NewTicket(first *message.Attempt, redo *wire.Ticket, e Ending) wire.Ticket {
	if redo != nil {
		return *redo
	}
	return wire.Ticket{
		Service: first.Service, Method: first.Method, Object: first.Object,
		Key: first.Key, Chosen: first.Chosen, Stamp: e.Stamp, Sent: e.FirstSent,
	}
}

// Issue returns a ticket's text, and logs it if the transport's options say so.
func (t *Transport) Issue(ctx context.Context, info message.Target, ticket *wire.Ticket) string {
	text := ticket.Encode()
	if t.config.LogTickets {
		t.config.ErrorLog().LogAttrs(ctx, slog.LevelWarn, "dogen: outcome unknown",
			slog.String("service", info.Service), slog.String("method", info.Method), slog.String("ticket", text))
	}
	return text
}

// asOf makes send's attempts say that they were first sent when the ticket's call was.
// If the ticket has no stamp, and the ledger finds it too old, one more attempt is
// made, since the answer has shown how far off this clock is.
func (t *Transport) asOf(ticket *wire.Ticket, send Exchange) Exchange {
	mayCorrect := ticket.Stamp.IsZero()
	return func(ctx context.Context, try retry.Try, header http.Header) Verdict {
		if try.Stamp, try.Age = ticket.Stamp, max(time.Since(ticket.Sent), 0); try.Stamp.IsZero() {
			try.Stamp = t.link.Correct(ticket.Sent)
		}
		v := send(ctx, try, header)
		if v.Kind == retry.Stale {
			v.Retry, mayCorrect = mayCorrect, false
		}
		return v
	}
}

// Unprepared is [Unsent] for a call made under s, which may be a redo.
func Unprepared(s *scope.Scope, err error) Ending {
	e := Unsent(err)
	if s.Redo != nil {
		e.InDoubt, e.Ticket = true, *s.Redo
	}
	return e
}

// Redo is [Transport.Attempts] for a call that may be a redo, whose ticket is then set.
// A redo that gets no outcome is in doubt, whatever refused it: its ticket may never
// have been settled, or an earlier redo with it may have run.
func (t *Transport) Redo(ctx context.Context, info message.Target, c retry.Call, ticket *wire.Ticket, send Exchange) Ending {
	if ticket == nil {
		return t.Attempts(ctx, info, c, send)
	}
	e := t.Attempts(ctx, info, c, t.asOf(ticket, send))
	e.InDoubt = e.InDoubt || !e.Answered
	return e
}

// Settle is [Transport.Attempts] for a settle. It asks again for as long as the call
// is running. Only the answer "not run" ends without doubt: that a settle was
// refused, or not sent, says nothing about its call.
func (t *Transport) Settle(ctx context.Context, info message.Target, c retry.Call, ticket wire.Ticket, send Exchange) (e Ending) {
	var last Verdict
	send = t.asOf(&ticket, send)
	for attempts := 0; ; retry.Sleep(ctx, settlePause) {
		last = Verdict{}
		e = t.Attempts(ctx, info, c, func(ctx context.Context, try retry.Try, header http.Header) Verdict {
			last = send(ctx, try, header)
			v := last
			switch {
			case v.Code == wire.NotRun || v.Code == wire.InProgress:
				v.Kind = retry.Answered
			case v.Kind == retry.Doubt:
				v.Kind = retry.NotRun // so that the loop still corrects its clock
			}
			return v
		})
		attempts += e.Attempts
		if e.Attempts = attempts; last.Code != wire.InProgress {
			break
		}
	}
	if e.InDoubt = !e.Answered; last.Code == wire.NotRun {
		e.Answered, e.Last, ticket.Redo = false, last.Err, max(last.Redo, ticket.Redo)
	}
	// Only the last answer counts: an earlier "forgotten" may be due to a wrong clock.
	e.Ticket, e.First = ticket.Encode(), nil
	return e
}

// SettleWait returns how long a server may hold a settle, given the time that its
// caller has left. The answer "still running" must arrive within the attempt's timeout.
func SettleWait(left, attemptTimeout time.Duration) time.Duration {
	if attemptTimeout > 0 && (left == 0 || left > attemptTimeout/2) {
		return max(attemptTimeout/2, time.Microsecond)
	}
	return left
}
