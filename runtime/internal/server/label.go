package server

import (
	"maps"
	"sync/atomic"

	"github.com/dogen/dogen/internal/shared/wire"
)

// label returns what tells an operator which call a leased record belongs to.
func (s *Server) label(r *Request) string {
	switch {
	case !r.Policy.ReplayResult:
		return ""
	case s.LabelKeys:
		return wire.Label{Service: r.Service, Method: r.Method, Caller: r.ctx.Scope.Caller, Object: r.Object, Key: r.Key}.Encode()
	case r.Observed.Method == "": // one that a caller has invented must not fill the cache
		return wire.Label{Service: r.Service, Method: r.Method}.Encode()
	}
	return s.labels.of(r.Service, r.Method)
}

// A labelCache has the label of each service and method. That spares each call an
// allocation.
type labelCache struct {
	byMethod atomic.Pointer[map[[2]string]string] // replaced, and never changed
}

func (c *labelCache) of(service, method string) string {
	var known map[[2]string]string
	if p := c.byMethod.Load(); p != nil {
		known = *p
	}
	name := [2]string{service, method}
	label, ok := known[name]
	if !ok {
		label = wire.Label{Service: service, Method: method}.Encode()
		next := map[[2]string]string{name: label}
		maps.Copy(next, known)
		c.byMethod.Store(&next) // an entry that is lost in a race is made again
	}
	return label
}
