package httpwire

import (
	"errors"
	"fmt"
	"net/http"
)

// Routes are a set of [http.ServeMux] patterns. Each pattern has a mux of its own, since here
// two that overlap are no conflict.
type Routes []*http.ServeMux

// matched is the handler of every pattern. A mux returns others of its own, for
// a redirect or a miss.
type matched struct{ http.Handler }

// Add adds patterns, and reports the ones that are malformed.
func (rs *Routes) Add(patterns []string) (err error) {
	for _, pattern := range patterns {
		func() {
			defer func() {
				if complaint := recover(); complaint != nil {
					err = errors.Join(err, fmt.Errorf("%v", complaint))
				}
			}()
			mux := http.NewServeMux()
			mux.Handle(pattern, matched{})
			*rs = append(*rs, mux)
		}()
	}
	return err
}

// Idempotent reports whether a request is safe, or has one of the routes.
func (rs Routes) Idempotent(r *http.Request) bool { return IsSafe(r.Method) || rs.Match(r) }

// Match reports whether a request has one of the routes.
func (rs Routes) Match(r *http.Request) bool {
	for _, mux := range rs {
		handler, _ := mux.Handler(r)
		if _, ok := handler.(matched); ok {
			return true
		}
	}
	return false
}

// IsSafe reports whether an HTTP method promises to change nothing.
func IsSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}
