package do

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
)

// A ClientOption sets part of the retry policy for all of a stub's methods,
// over what their directives say. If it is out of range, every call fails unsent
// and says so.
type ClientOption interface {
	RoundTripperOption
	applyToClient(*overrides)
}

// overrides are the parts of a policy that options have set.
type overrides struct {
	set           policy.Policy // a zero duration is not set
	hasMaxRetries bool
	err           error
}

func (o *overrides) check(name string, err error) {
	if err != nil {
		o.err = errors.Join(o.err, fmt.Errorf("%s: %w", name, err))
	}
}

func (o *overrides) over(p policy.Policy) policy.Policy {
	if o.hasMaxRetries {
		p.MaxRetries = o.set.MaxRetries
	}
	p.Timeout = cmp.Or(o.set.Timeout, p.Timeout)
	p.Backoff = cmp.Or(o.set.Backoff, p.Backoff)
	p.MaxBackoff = cmp.Or(o.set.MaxBackoff, p.MaxBackoff)
	p.AttemptTimeout = cmp.Or(o.set.AttemptTimeout, p.AttemptTimeout)
	return p
}

type clientOption func(*overrides)

func (o clientOption) applyToClient(c *overrides)                { o(c) }
func (o clientOption) applyToRoundTripper(c *roundTripperConfig) { o(&c.overrides) }

// MaxRetries sets how many attempts may follow the first: 0 to 10, and 4 by default.
func MaxRetries(n int) ClientOption {
	return clientOption(func(o *overrides) {
		o.set.MaxRetries, o.hasMaxRetries = n, true
		o.check("do.MaxRetries", policy.CheckMaxRetries(n))
	})
}

// Timeout sets how long after a call began a retry may still start: 500ms to
// 60s, and 10s by default. It does not cancel an attempt; the context does.
func Timeout(d time.Duration) ClientOption {
	return clientOption(func(o *overrides) {
		o.set.Timeout = d
		o.check("do.Timeout", policy.CheckTimeout(d))
	})
}

// Backoff sets the pause before a retry: a random time up to base, which doubles
// with each retry until it reaches limit. The defaults are 500ms and 2s.
func Backoff(base, limit time.Duration) ClientOption {
	return clientOption(func(o *overrides) {
		o.set.Backoff, o.set.MaxBackoff = base, limit
		o.check("do.Backoff", policy.CheckBackoff(base, limit))
	})
}

// AttemptTimeout stops waiting on an attempt that is silent for d. The call is
// then in doubt, and is retried. By default there is no such limit.
func AttemptTimeout(d time.Duration) ClientOption {
	return clientOption(func(o *overrides) {
		o.set.AttemptTimeout = d
		o.check("do.AttemptTimeout", policy.CheckPositive("attemptTimeout", d))
	})
}
