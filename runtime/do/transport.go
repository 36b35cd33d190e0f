package do

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// A Transport is the way to one server, or to replicas behind one address. It
// holds the retry budget and the correction for the server's clock, so share it
// among all clients of that server. It is safe for concurrent use.
type Transport struct {
	transportConfig
	sender Sender
	link   retry.Link
}

// NewTransport returns a transport over a [Sender] of your own. If an option is
// out of range, every call fails unsent and says so.
func NewTransport(s Sender, opts ...TransportOption) *Transport {
	config := defaultTransportConfig()
	for _, opt := range opts {
		opt.applyToTransport(&config)
	}
	return newTransport(s, config)
}

func newTransport(s Sender, config transportConfig) *Transport {
	t := &Transport{transportConfig: config, sender: s}
	if config.budgetSize > 0 {
		t.link.Budget = retry.NewBudget(config.budgetSize, config.budgetRefill)
	}
	return t
}

// Close releases the sender's connections, if it is an [io.Closer].
func (t *Transport) Close() error {
	if closer, ok := t.sender.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// An exchange makes one attempt. The header is nil if nothing has set any.
type exchange func(ctx context.Context, try retry.Try, header http.Header) verdict

// A verdict is the retry loop's, with what observers and errors need besides.
type verdict struct {
	retry.Verdict
	code     string
	replayed bool
}

// An ending is how the attempts of a call ended.
type ending struct {
	retry.Result
	code string
}

// retryCall returns what the loop needs to know of a call made under ctx.
func retryCall(s *scope.Scope, info CallInfo, p policy.Policy) retry.Call {
	c := retry.Call{Policy: p, NoRetry: s.NoRetry}
	if s.Shared != nil {
		c.Shared = s.Shared.Allowance(info.Service + "/" + info.Method)
	}
	return c
}

// attempts runs the retry loop, with the observers, the log and the header hook
// around each attempt.
func (t *Transport) attempts(ctx context.Context, info CallInfo, c retry.Call, send exchange) (e ending) {
	var last verdict
	e.Result = t.link.Do(ctx, c, func(try retry.Try) retry.Verdict {
		if try.Number > 1 {
			t.log(ctx, slog.LevelInfo, "dogen: retrying", info,
				slog.Int("attempt", try.Number), slog.Duration("backoff", try.Backoff), slog.String("reason", last.reason()))
		}
		last = t.attempt(ctx, info, try, send)
		// The cause of a context may be any error, even one that the method declares.
		if last.Err != nil && last.code == "" && ctx.Err() != nil && errors.Is(last.Err, context.Cause(ctx)) {
			last.Err = ctx.Err()
		}
		return last.Verdict
	})
	e.code = last.code
	if !e.Answered && e.Attempts > 0 {
		t.log(ctx, slog.LevelWarn, "dogen: call failed", info,
			slog.Int("attempts", e.Attempts), slog.Bool("in_doubt", e.InDoubt), slog.String("reason", last.reason()), slog.String("gave_up", string(e.Stop)))
	}
	return e
}

func (t *Transport) attempt(ctx context.Context, info CallInfo, try retry.Try, send exchange) (v verdict) {
	if t.setHeaders == nil && len(t.onAttempt) == 0 {
		return send(ctx, try, nil)
	}
	if s := *scope.From(ctx); s.HasNextKey { // the key is this call's, and not for those that the hook makes
		s.NextKey, s.HasNextKey = "", false
		ctx = scope.With(ctx, s)
	}
	header := http.Header{}
	ctx, done := observe(ctx, t.onAttempt, AttemptInfo{CallInfo: info, Number: try.Number, Backoff: try.Backoff, Header: header})
	defer func() {
		done(AttemptResult{Code: v.code, Replayed: v.replayed, InDoubt: v.Kind == retry.Doubt || v.Kind == retry.Replayed, Err: v.Err})
	}()
	if t.setHeaders != nil {
		err := t.setHeaders(ctx, header)
		if err == nil {
			err = checkHeader(header)
		}
		if err != nil {
			return verdict{Verdict: retry.Verdict{Kind: retry.NotRun, Err: headerError{err}}}
		}
	}
	return send(ctx, try, header)
}

type headerError struct{ err error }

func (e headerError) Error() string { return "setting headers: " + e.err.Error() }
func (e headerError) Unwrap() error { return e.err }

// checkHeader refuses what net/http would refuse without proof that nothing was
// sent. The usual case is a token read from a file with its newline.
func checkHeader(h http.Header) error {
	for name, values := range h {
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }) {
			return fmt.Errorf("%q is not a header's name", name)
		}
		for _, value := range values {
			if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
				return fmt.Errorf("the value of %s holds a line break or another control character", name)
			}
		}
	}
	return nil
}

// reason says why an attempt failed, in words that are fit for a log. What user
// code wrote is not: it may hold arguments or tokens.
func (v verdict) reason() string {
	if v.code != "" {
		return v.code
	}
	if _, ok := errors.AsType[headerError](v.Err); ok {
		return "the header hook failed"
	}
	return fmt.Sprint(v.Err)
}

// failure returns the error of a call that was not answered.
func (e ending) failure(info CallInfo) *Error {
	failure := &Error{CallInfo: info, InDoubt: e.InDoubt, Attempts: e.Attempts, Code: e.code, GaveUp: string(e.Stop), Cause: e.Last}
	if e.Attempts > 1 || e.First != nil && !errors.Is(e.Last, e.First) {
		failure.First = e.First
	}
	if e.InDoubt {
		failure.Cause, failure.First = callerr.TextOnly(failure.Cause), callerr.TextOnly(failure.First)
	}
	return failure
}

func (e ending) report(err error) CallResult {
	return CallResult{Attempts: e.Attempts, Backoff: e.Backoff, Code: e.code, GaveUp: string(e.Stop), Err: err}
}
