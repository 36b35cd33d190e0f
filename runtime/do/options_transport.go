package do

import (
	"context"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/client/httpclient"
	"github.com/dogen/dogen/runtime/internal/config"
)

// A TransportOption configures any [Transport], or a [RoundTripper].
type TransportOption interface {
	HTTPOption
	RoundTripperOption
	applyToTransport(*client.Config)
}

func defaultTransportConfig() client.Config {
	return client.Config{Common: config.Default(), BudgetSize: 200, BudgetRefill: 10 * time.Second, NewError: newError}
}

type transportOption func(*client.Config)

func (o transportOption) applyToTransport(c *client.Config)                    { o(c) }
func (o transportOption) applyToHTTP(c *httpConfig)                            { o(&c.Config) }
func (o transportOption) applyToRoundTripper(c *httpclient.RoundTripperConfig) { o(&c.Config) }

// WithHeaders adds a hook that sets headers, such as a token, on each attempt.
// If it fails, the attempt is not sent and the call ends.
func WithHeaders(set func(ctx context.Context, h http.Header) error) TransportOption {
	return transportOption(func(c *client.Config) {
		earlier := c.SetHeaders
		if c.SetHeaders = set; earlier != nil {
			c.SetHeaders = func(ctx context.Context, h http.Header) error {
				if err := earlier(ctx, h); err != nil {
					return err
				}
				return set(ctx, h)
			}
		}
	})
}

// RetryBudget sizes the transport's token bucket. Each retry spends a token. When a
// call is answered, the bucket gets back the tokens that it spent, and a tenth of a
// token more. It also gains one token in each refill period. The defaults are 200
// tokens and 10s. Raise tokens if more calls than that may be waiting to retry at once.
func RetryBudget(tokens int, refill time.Duration) TransportOption {
	return transportOption(func(c *client.Config) {
		c.BudgetSize, c.BudgetRefill = tokens, refill
		c.Check(policy.CheckPositive("the tokens of do.RetryBudget", tokens), policy.CheckPositive("the refill of do.RetryBudget", refill))
	})
}

// NoRetryBudget turns the token bucket off, so that each call may use all its
// retries even in an outage.
func NoRetryBudget() TransportOption {
	return transportOption(func(c *client.Config) { c.BudgetSize = 0 })
}
