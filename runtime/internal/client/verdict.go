package client

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
)

// A Verdict is the retry loop's, with what observers and errors need besides.
type Verdict struct {
	retry.Verdict
	Code     string // of the problem document
	Replayed bool
	Redo     int // of the problem document
	// Misconfigured says that the sender cannot send until the program is mended.
	Misconfigured bool
}

// JudgeError returns the verdict on an attempt that got no reply.
func JudgeError(err error) Verdict {
	mark := callerr.AsNotSent(err)
	if mark == nil {
		return Verdict{Verdict: retry.Verdict{Kind: retry.Doubt, Retry: true, Err: err}}
	}
	v := retry.Verdict{Kind: retry.NotRun, Retry: !mark.Final, Err: err}
	if again, ok := errors.AsType[*callerr.TryAgainError](mark.Err); ok {
		v.After = again.After
	}
	return Verdict{Verdict: v, Misconfigured: mark.Misconfigured}
}

// JudgeForeign returns the verdict on a reply that no dispatcher wrote. Whatever
// wrote it may have passed the request on first, so it is always doubt.
func JudgeForeign(status int, after time.Duration) Verdict {
	return Verdict{Verdict: retry.Verdict{
		Kind:  retry.Doubt,
		Retry: IsGatewayError(status),
		After: after,
		Err:   fmt.Errorf("HTTP status %d from something that is not a dogen server", status),
	}}
}

// IsGatewayError reports whether a status is one that a proxy gives when it cannot
// reach the server.
func IsGatewayError(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout
}

// JudgeUnreadable returns the verdict on a dispatcher's reply that makes no sense.
func JudgeUnreadable(err error) Verdict {
	return Verdict{Verdict: retry.Verdict{Kind: retry.Doubt, Err: fmt.Errorf("unreadable reply: %w", err)}}
}

// JudgeProblem returns the verdict on a problem document, which stands for cause.
func JudgeProblem(p *wire.Problem, after time.Duration, cause error) Verdict {
	if p.RetryAfter > 0 {
		after = p.Pause()
	}
	v := retry.Verdict{Kind: retry.Doubt, After: after, Entered: p.Released, Err: cause}
	switch p.Code {
	case wire.BadRequest, wire.Unauthenticated, wire.Forbidden, wire.KeyReused, wire.Overloaded, wire.Fenced, wire.NotRun:
		v.Kind = retry.NotRun
	case wire.Unavailable, wire.Unimplemented:
		v.Kind, v.Retry = retry.NotRun, true
	case wire.Stale:
		v.Kind, v.Retry = retry.Stale, true
		if p.Now > 0 {
			v.Now = time.UnixMicro(p.Now)
		}
	case wire.Replayed:
		v.Kind = retry.Replayed
	case wire.InProgress:
		v.Retry = true
	case wire.OutcomeUnknown:
		if v.Retry = p.Retry; p.Reason == wire.ReasonForgotten {
			v.Kind, v.Now = retry.Stale, time.UnixMicro(p.Now)
		}
	case wire.Panic:
		if !p.Ran {
			v.Kind = retry.NotRun
		}
	case wire.MethodError:
		if v.Kind = retry.Answered; !p.Ran { // an object failed to open
			v.Kind = retry.NotRun
		}
	}
	return Verdict{Verdict: v, Code: p.Code, Redo: p.Redo}
}

// reason says why an attempt failed, in words that are fit for a log. What user
// code wrote is not: it may hold arguments or tokens.
func (v Verdict) reason() string {
	if v.Code != "" {
		return v.Code
	}
	if _, ok := errors.AsType[headerError](v.Err); ok {
		return "the header hook failed"
	}
	return fmt.Sprint(v.Err)
}
