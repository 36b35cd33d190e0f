package do

import (
	"fmt"
	"net/http"

	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/server/middleware"
)

// A MiddlewareOption configures [Middleware]. Every [HandlerOption] is one.
type MiddlewareOption interface{ applyToMiddleware(*middleware.Config) }

type middlewareOption func(*middleware.Config)

func (o middlewareOption) applyToMiddleware(c *middleware.Config) { o(c) }

// ReplayResult makes a [Middleware] store each response, and answer a replay with
// its status, headers, body and trailers, as replay=result does for a method.
// Set-Cookie and hop-by-hop headers are not stored.
func ReplayResult() MiddlewareOption {
	return middlewareOption(func(c *middleware.Config) { c.Policy.ReplayResult = true })
}

// OptionalKeyRoutes names, by [http.ServeMux] patterns, the routes on which a request
// without an Idempotency-Key is served, and not refused. Such a request may run twice.
// One that has a key is deduplicated as usual. The pattern "/" names every route.
func OptionalKeyRoutes(patterns ...string) MiddlewareOption {
	return middlewareOption(func(c *middleware.Config) { c.Check(addRoutes("do.OptionalKeyRoutes", &c.OptionalKey, patterns)) })
}

// StreamingRoutes names, by [http.ServeMux] patterns, the routes of large uploads and
// long-lived streams. The key is still claimed, but the handler reads the body itself,
// so it has no limit and is not compared. The handler's context ends when the caller
// leaves, and its response is then not stored.
func StreamingRoutes(patterns ...string) MiddlewareOption {
	return middlewareOption(func(c *middleware.Config) { c.Check(addRoutes("do.StreamingRoutes", &c.Streaming, patterns)) })
}

// TransactionalRoutes names, by [http.ServeMux] patterns, the routes whose handler runs
// in the transaction that claims its key. The handler finds it with [ledger.Tx]. Its
// response is held until the transaction has ended, and is stored for replays.
//
// A status below 400 commits. A 4xx undoes the handler's writes, unless it called
// [ledger.KeepWrites], and is stored. A 5xx or a panic undoes them and frees the key.
// Requests with a safe method, such as GET, get no transaction.
func TransactionalRoutes(patterns ...string) MiddlewareOption {
	return middlewareOption(func(c *middleware.Config) { c.Check(addRoutes("do.TransactionalRoutes", &c.Transactional, patterns)) })
}

// WithFingerprint sets how a [Middleware] tells a retry from another request under the
// same key. Two requests are the same if fingerprint returns the same bytes for both.
// It returns nil to leave a request to the default, which compares query and body, and
// an error to refuse it with 400. It must not change the body, which is empty on
// [StreamingRoutes] and if an outer handler has parsed the form.
func WithFingerprint(fingerprint func(r *http.Request, body []byte) ([]byte, error)) MiddlewareOption {
	return middlewareOption(func(c *middleware.Config) { c.Fingerprint = fingerprint })
}

func addRoutes(option string, routes *httpwire.Routes, patterns []string) error {
	if err := routes.Add(patterns); err != nil {
		return fmt.Errorf("%s: %w", option, err)
	}
	return nil
}
