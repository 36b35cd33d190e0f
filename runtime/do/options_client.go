package do

import (
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/client/httpclient"
)

// A ClientOption sets part of the retry policy for all of a stub's methods,
// over what their directives say. If it is out of range, every call fails unsent
// and says so.
type ClientOption interface {
	RoundTripperOption
	client.Option
}

type clientOption struct{ client.OptionFunc }

func (o clientOption) applyToRoundTripper(c *httpclient.RoundTripperConfig) {
	o.OptionFunc(&c.Overrides)
}

// MaxRetries sets how many attempts may follow the first: 0 to 10, and 4 by default.
func MaxRetries(n int) ClientOption {
	return clientOption{func(o *client.Overrides) {
		o.Set.MaxRetries, o.HasMaxRetries = n, true
		o.Check("do.MaxRetries", policy.CheckMaxRetries(n))
	}}
}

// Timeout sets how long after a call began a retry may still start: 500ms to
// 60s, and 10s by default. It does not cancel an attempt; the context does.
func Timeout(d time.Duration) ClientOption {
	return clientOption{func(o *client.Overrides) {
		o.Set.Timeout = d
		o.Check("do.Timeout", policy.CheckTimeout(d))
	}}
}

// Backoff sets the pause before a retry: a random time up to base, which doubles
// with each retry until it reaches limit. The defaults are 500ms and 2s.
func Backoff(base, limit time.Duration) ClientOption {
	return clientOption{func(o *client.Overrides) {
		o.Set.Backoff, o.Set.MaxBackoff = base, limit
		o.Check("do.Backoff", policy.CheckBackoff(base, limit))
	}}
}

// AttemptTimeout stops waiting on an attempt that is silent for d. The call is
// then in doubt, and is retried. By default there is no such limit.
func AttemptTimeout(d time.Duration) ClientOption {
	return clientOption{func(o *client.Overrides) {
		o.Set.AttemptTimeout = d
		o.Check("do.AttemptTimeout", policy.CheckPositive("attemptTimeout", d))
	}}
}
