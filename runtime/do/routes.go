package do

import (
	"errors"
	"fmt"
	"net/http"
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

func (o routeOption) applyToRoundTripper(c *roundTripperConfig) { c.check(c.routes.add(o)) }
func (o routeOption) applyToMiddleware(c *middlewareConfig)     { c.check(c.routes.add(o)) }

// routes are the idempotent ones. Each pattern has a mux of its own, since here
// two that overlap are no conflict.
type routes []*http.ServeMux

// matched is the handler of every pattern. A mux returns others of its own, for
// a redirect or a miss.
type matched struct{ http.Handler }

func (rs *routes) add(patterns []string) (err error) {
	for _, pattern := range patterns {
		func() {
			defer func() {
				if complaint := recover(); complaint != nil {
					err = errors.Join(err, fmt.Errorf("do.IdempotentRoutes: %v", complaint))
				}
			}()
			mux := http.NewServeMux()
			mux.Handle(pattern, matched{})
			*rs = append(*rs, mux)
		}()
	}
	return err
}

func (rs routes) idempotent(r *http.Request) bool {
	if isSafe(r.Method) {
		return true
	}
	for _, mux := range rs {
		handler, _ := mux.Handler(r)
		if _, ok := handler.(matched); ok {
			return true
		}
	}
	return false
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}
