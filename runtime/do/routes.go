package do

import (
	"github.com/dogen/dogen/runtime/internal/client/httpclient"
	"github.com/dogen/dogen/runtime/internal/server/middleware"
)

// A RouteOption configures a [RoundTripper] or a [Middleware].
type RouteOption interface {
	RoundTripperOption
	MiddlewareOption
}

// IdempotentRoutes names, by [http.ServeMux] patterns such as "PUT /carts/{id}",
// the routes that may run twice. A [RoundTripper] retries them in doubt to any
// host, and a [Middleware] lets them through without a key. GET, HEAD, OPTIONS
// and TRACE always count as such.
func IdempotentRoutes(patterns ...string) RouteOption { return routeOption(patterns) }

type routeOption []string

func (o routeOption) applyToRoundTripper(c *httpclient.RoundTripperConfig) {
	c.Check(addRoutes("do.IdempotentRoutes", &c.Idempotent, o))
}
func (o routeOption) applyToMiddleware(c *middleware.Config) {
	c.Check(addRoutes("do.IdempotentRoutes", &c.Idempotent, o))
}
