package do

import (
	"context"
	"errors"
	"log/slog"

	"github.com/dogen/dogen/internal/shared/policy"
)

// An Option configures either side: a transport or a server.
type Option interface {
	TransportOption
	HandlerOption
}

// common is what both sides can be given.
type common struct {
	maxRequest int
	maxReply   int
	logger     *slog.Logger
	onCall     []func(context.Context, CallInfo) (context.Context, func(CallResult))
	onAttempt  []func(context.Context, AttemptInfo) (context.Context, func(AttemptResult))
	onServe    []func(context.Context, ServeInfo) (context.Context, func(ServeResult))
	err        error // the options that are out of range
}

func defaultCommon() common { return common{maxRequest: 4 << 20, maxReply: 4 << 20} }

func (c *common) check(errs ...error) { c.err = errors.Join(c.err, errors.Join(errs...)) }

type option func(*common)

func (o option) applyToTransport(c *transportConfig)       { o(&c.common) }
func (o option) applyToHTTP(c *httpConfig)                 { o(&c.common) }
func (o option) applyToRoundTripper(c *roundTripperConfig) { o(&c.common) }
func (o option) applyToServer(c *serverConfig)             { o(&c.common) }
func (o option) applyToMiddleware(c *middlewareConfig)     { o(&c.common) }

// WithObserver adds an observer. Several are called in the order given.
func WithObserver(o Observer) Option {
	return option(func(c *common) {
		if o.Call != nil {
			c.onCall = append(c.onCall, o.Call)
		}
		if o.Attempt != nil {
			c.onAttempt = append(c.onAttempt, o.Attempt)
		}
		if o.Serve != nil {
			c.onServe = append(c.onServe, o.Serve)
		}
	})
}

// WithLogger logs retries (at Info), failed calls and refusals (Warn), and panics
// and ledger failures (Error). Nothing is logged on success, and no record holds
// an argument, a key or a header. Without it only the errors are logged, to
// [slog.Default].
func WithLogger(l *slog.Logger) Option {
	return option(func(c *common) { c.logger = l })
}

// MaxRequestBytes bounds a request's body. The default is 4 MiB. A stub fails a
// larger call unsent, and a server refuses it.
func MaxRequestBytes(n int) Option {
	return option(func(c *common) {
		c.maxRequest = n
		c.check(policy.CheckPositive("do.MaxRequestBytes", n))
	})
}

// MaxReplyBytes bounds a method's reply. The default is 4 MiB. A call with a
// larger one has run, and fails with [ErrOutcomeUnknown].
func MaxReplyBytes(n int) Option {
	return option(func(c *common) {
		c.maxReply = n
		c.check(policy.CheckPositive("do.MaxReplyBytes", n))
	})
}
