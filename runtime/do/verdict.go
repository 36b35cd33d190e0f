package do

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
)

// judgeError returns the verdict on an attempt that got no reply.
func judgeError(err error) verdict {
	v := retry.Verdict{Kind: retry.Doubt, Retry: true, Err: err}
	// Not errors.As: that would also find the mark on another call's failure inside err.
	for ; err != nil; err = errors.Unwrap(err) {
		if _, ok := err.(notSentError); ok { //nolint:errorlint // see above
			v.Kind = retry.NotRun
		}
	}
	return verdict{Verdict: v}
}

// judgeForeign returns the verdict on a reply that no dispatcher wrote. Whatever
// wrote it may have passed the request on first, so it is always doubt.
func judgeForeign(status int, after time.Duration) verdict {
	return verdict{Verdict: retry.Verdict{
		Kind:  retry.Doubt,
		Retry: isGatewayError(status),
		After: after,
		Err:   fmt.Errorf("HTTP status %d from something that is not a dogen server", status),
	}}
}

func isGatewayError(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout
}

// judgeUnreadable returns the verdict on a dispatcher's reply that makes no sense.
func judgeUnreadable(err error) verdict {
	return verdict{Verdict: retry.Verdict{Kind: retry.Doubt, Err: fmt.Errorf("unreadable reply: %w", err)}}
}

// judgeProblem returns the verdict on a problem document, which stands for cause.
func judgeProblem(p *wire.Problem, after time.Duration, cause error) verdict {
	if p.RetryAfter > 0 {
		after = p.Pause()
	}
	v := retry.Verdict{Kind: retry.Doubt, After: after, Entered: p.Released, Err: cause}
	switch p.Code {
	case wire.BadRequest, wire.Unauthenticated, wire.Forbidden, wire.KeyReused, wire.Overloaded:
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
		v.Retry = p.Retry
	case wire.Panic:
		if !p.Ran {
			v.Kind = retry.NotRun
		}
	case wire.MethodError:
		if v.Kind = retry.Answered; !p.Ran { // an object failed to open
			v.Kind = retry.NotRun
		}
	}
	return verdict{Verdict: v, code: p.Code}
}
