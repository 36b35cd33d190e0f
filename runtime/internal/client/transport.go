// Package client is the caller's side of a call. A [Transport] runs the retry loop
// with the observers, the log and the header hook around it. A [Stub] is its front
// end for generated code; package httpclient is the one for plain HTTP.
package client

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// A Sender moves one attempt to a server and brings the reply back, as do.Sender does.
type Sender interface {
	Send(ctx context.Context, a message.Attempt) (message.Reply, error)
}

// A Transport is what all calls to one server share. do.Transport is defined as
// this type, so it must export no field.
type Transport struct {
	config  Config
	sender  Sender       // nil for a front end that sends by itself
	streams StreamSender // nil if the sender is a user's
	link    retry.Link
}

// NewTransport returns a transport with a full retry budget.
func NewTransport(s Sender, config Config) *Transport {
	t := &Transport{config: config, sender: s}
	if config.BudgetSize > 0 {
		t.link.Budget = retry.NewBudget(config.BudgetSize, config.BudgetRefill)
	}
	return t
}

// Config returns the transport's settings, which must not be changed.
func (t *Transport) Config() *Config { return &t.config }

// Close releases the sender's connections, if it is an [io.Closer].
func (t *Transport) Close() error {
	if closer, ok := t.sender.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// An Exchange makes one attempt. The header is nil if nothing has set any.
type Exchange func(ctx context.Context, try retry.Try, header http.Header) Verdict

// An Ending is how the attempts of a call ended.
type Ending struct {
	retry.Result
	Code   string // of the last attempt's problem document
	Ticket string // set by the front end, if the call can be settled
}

// NotRun reports whether no attempt can have run the method.
func (e Ending) NotRun() bool { return !e.Answered && !e.InDoubt }

// Unsent returns the ending of a call that failed before its first attempt.
func Unsent(err error) Ending { return Ending{Result: retry.Result{Last: err}} }

// RetryCall returns what the loop needs to know of a call made under ctx.
func RetryCall(s *scope.Scope, info message.Target, p policy.Policy) retry.Call {
	c := retry.Call{Policy: p, NoRetry: s.NoRetry}
	if s.Shared != nil {
		c.Shared = s.Shared.Allowance(info.Service + "/" + info.Method)
	}
	return c
}

// Attempts runs the retry loop, with the observers, the log and the header hook
// around each attempt.
func (t *Transport) Attempts(ctx context.Context, info message.Target, c retry.Call, send Exchange) (e Ending) {
	var last Verdict
	e.Result = t.link.Do(ctx, c, func(try retry.Try) retry.Verdict {
		if try.Number > 1 {
			t.config.Log(ctx, slog.LevelInfo, "dogen: retrying", info,
				slog.Int("attempt", try.Number), slog.Duration("backoff", try.Backoff), slog.String("reason", last.reason()))
		}
		last = t.attempt(ctx, info, try, send)
		// The cause of a context may be any error, even one that the method declares.
		if last.Err != nil && last.Code == "" && ctx.Err() != nil && errors.Is(last.Err, context.Cause(ctx)) {
			if mark := callerr.AsNotSent(last.Err); mark != nil && mark == callerr.AsNotSent(context.Cause(ctx)) {
				last.Kind, last.Misconfigured = retry.Doubt, false // that mark is of another send
			}
			last.Err = ctx.Err()
		}
		return last.Verdict
	})
	e.Code = last.Code
	if !e.Answered && e.Attempts > 0 {
		t.config.Log(ctx, slog.LevelWarn, "dogen: call failed", info,
			slog.Int("attempts", e.Attempts), slog.Bool("in_doubt", e.InDoubt), slog.String("reason", last.reason()), slog.String("gave_up", string(e.Stop)))
	}
	return e
}

func (t *Transport) attempt(ctx context.Context, info message.Target, try retry.Try, send Exchange) (v Verdict) {
	if t.config.SetHeaders == nil && len(t.config.OnAttempt) == 0 {
		return send(ctx, try, nil)
	}
	if s := *scope.From(ctx); s.HasNextKey || s.Redo != nil { // they are this call's, and not for those that the hook makes
		s.NextKey, s.HasNextKey, s.Redo = "", false, nil
		ctx = scope.With(ctx, s)
	}
	header := http.Header{}
	ctx, done := t.config.OnAttempt.Begin(ctx, AttemptStart{Target: info, Try: try, Header: header})
	defer func() { done(v) }()
	if t.config.SetHeaders != nil {
		err := t.config.SetHeaders(ctx, header)
		if err == nil {
			err = httpwire.CheckHeader(header)
		}
		if err != nil {
			return Verdict{Verdict: retry.Verdict{Kind: retry.NotRun, Err: headerError{err}}}
		}
	}
	return send(ctx, try, header)
}

type headerError struct{ err error }

func (e headerError) Error() string { return "setting headers: " + e.err.Error() }
func (e headerError) Unwrap() error { return e.err }
