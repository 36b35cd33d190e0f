// Package middleware is the server pipeline's front end for plain HTTP handlers.
package middleware

import (
	"net/http"
	"strings"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server"
)

// Config is a middleware's settings.
type Config struct {
	server.Config
	Idempotent httpwire.Routes
	Policy     policy.Policy
}

// Wrap returns a handler that takes the requests for next through s.
func Wrap(s *server.Server, config *Config, next http.Handler) http.Handler {
	return &middleware{server: s, idempotent: config.Idempotent, policy: config.Policy, next: next}
}

type middleware struct {
	server     *server.Server
	idempotent httpwire.Routes
	policy     policy.Policy
	next       http.Handler
}

func (m *middleware) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{middleware: m, w: w, r: r}
	x.badHeader = httpwire.ReadAttempt(&x.Attempt, r.Header)
	x.Target, x.Observed = recordTarget(r), message.Target{Service: "http", Method: knownMethod(r.Method)}
	x.Header, x.Policy, x.Shared = r.Header, m.policy, scope.From(r.Context()).Shared
	if x.settling = r.Header[wire.HeaderSettle] != nil; x.settling {
		x.Policy.Retryable = m.idempotent.Idempotent(r)
		x.Observed.Method += wire.SettleSuffix
	} else if m.idempotent.Idempotent(r) {
		x.passThrough()
		return
	}
	x.Memory = m.server.Hold()
	defer x.Memory.Release()
	x.recorder = newRecorder(w, m.policy.ReplayResult, m.server.MaxStored)
	m.server.Serve(r.Context(), &x.Request, x)
}

// recordTarget names a plain request's record by its path as the caller sent it, so
// that handlers behind [http.StripPrefix] can share a ledger. The host is left
// out, since it may differ from replica to replica.
func recordTarget(r *http.Request) message.Target {
	path := r.URL.EscapedPath()
	if strings.HasPrefix(r.RequestURI, "/") {
		path, _, _ = strings.Cut(r.RequestURI, "?")
	}
	return message.Target{Service: wire.HTTPService, Object: path, Method: r.Method}
}

// knownMethod keeps callers from inventing names for observers.
func knownMethod(method string) string {
	switch method {
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return method
	}
	return ""
}
