package do

import (
	"context"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
)

// A TransportOption configures any [Transport], or a [RoundTripper].
type TransportOption interface {
	HTTPOption
	RoundTripperOption
	applyToTransport(*transportConfig)
}

type transportConfig struct {
	common
	setHeaders   func(context.Context, http.Header) error
	budgetSize   int // zero for no budget
	budgetRefill time.Duration
}

func defaultTransportConfig() transportConfig {
	return transportConfig{common: defaultCommon(), budgetSize: 200, budgetRefill: 10 * time.Second}
}

type transportOption func(*transportConfig)

func (o transportOption) applyToTransport(c *transportConfig)       { o(c) }
func (o transportOption) applyToHTTP(c *httpConfig)                 { o(&c.transportConfig) }
func (o transportOption) applyToRoundTripper(c *roundTripperConfig) { o(&c.transportConfig) }

// WithHeaders adds a hook that sets headers, such as a token, on each attempt.
// If it fails, the attempt is not sent and the call ends.
func WithHeaders(set func(ctx context.Context, h http.Header) error) TransportOption {
	return transportOption(func(c *transportConfig) {
		earlier := c.setHeaders
		if c.setHeaders = set; earlier != nil {
			c.setHeaders = func(ctx context.Context, h http.Header) error {
				if err := earlier(ctx, h); err != nil {
					return err
				}
				return set(ctx, h)
			}
		}
	})
}

// RetryBudget sizes the transport's token bucket. A retry spends a token. A call
// that gets through is repaid its own and earns a tenth of one, and each refill
// that passes adds one. The defaults are 200 tokens and 10s. Raise tokens if more
// calls than that may be waiting to retry at once.
func RetryBudget(tokens int, refill time.Duration) TransportOption {
	return transportOption(func(c *transportConfig) {
		c.budgetSize, c.budgetRefill = tokens, refill
		c.check(policy.CheckPositive("the tokens of do.RetryBudget", tokens), policy.CheckPositive("the refill of do.RetryBudget", refill))
	})
}

// NoRetryBudget turns the token bucket off, so that each call may use all its
// retries even in an outage.
func NoRetryBudget() TransportOption {
	return transportOption(func(c *transportConfig) { c.budgetSize = 0 })
}
