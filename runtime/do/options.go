package do

import (
	"log/slog"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/config"
	"github.com/dogen/dogen/runtime/internal/server"
)

// An Option configures either side: a transport or a server.
type Option interface {
	TransportOption
	HandlerOption
}

type option struct {
	transportOption
	handlerOption
}

func bothSides(set func(*config.Common)) Option {
	return option{
		func(c *client.Config) { set(&c.Common) },
		handlerOption{func(c *server.Config) { set(&c.Common) }},
	}
}

// WithLogger logs retries (at Info), failed calls and refusals (Warn), and panics
// and ledger failures (Error). Nothing is logged on success, and no record holds
// an argument, a key or a header. Without it only the errors are logged, to
// [slog.Default].
func WithLogger(l *slog.Logger) Option {
	return bothSides(func(c *config.Common) { c.Logger = l })
}

// MaxRequestBytes bounds a request's body. The default is 4 MiB. A stub fails a
// larger call unsent, and a server refuses it.
func MaxRequestBytes(n int) Option {
	return bothSides(func(c *config.Common) {
		c.MaxRequest = n
		c.Check(policy.CheckPositive("do.MaxRequestBytes", n))
	})
}

// MaxReplyBytes bounds a method's reply. The default is 4 MiB. A call with a
// larger one has run, and fails with [ErrOutcomeUnknown].
func MaxReplyBytes(n int) Option {
	return bothSides(func(c *config.Common) {
		c.MaxReply = n
		c.Check(policy.CheckPositive("do.MaxReplyBytes", n))
	})
}
