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
	"github.com/dogen/dogen/runtime/ledger"
)

// Config is a middleware's settings.
type Config struct {
	server.Config
	Ledger      ledger.Ledger
	Policy      policy.Policy
	Fingerprint func(r *http.Request, body []byte) ([]byte, error)

	Idempotent, OptionalKey, Streaming, Transactional httpwire.Routes
}

// Wrap returns a handler that takes the requests for next through s.
func Wrap(s *server.Server, config *Config, next http.Handler) http.Handler {
	return &middleware{server: s, config: config, next: next}
}

type middleware struct {
	server *server.Server
	config *Config
	next   http.Handler
}

func (m *middleware) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{middleware: m, w: w, r: r}
	x.badHeader = httpwire.ReadAttempt(&x.Attempt, r.Header)
	x.Target, x.Observed = recordTarget(r), message.Target{Service: "http", Method: knownMethod(r.Method)}
	x.Header, x.Policy, x.Shared = r.Header, m.config.Policy, scope.From(r.Context()).Shared
	x.Until, _ = r.Context().Deadline()

	safe := httpwire.IsSafe(r.Method)
	transactional := !safe && m.config.Transactional.Match(r)
	idempotent := !transactional && m.config.Idempotent.Idempotent(r)
	if transactional {
		x.Policy.Transactional, x.Policy.ReplayResult = true, true
	}
	// A settle's key is "" in quotes, so no handler gets one even if a proxy drops Do-Settle.
	key := httpwire.First(r.Header, wire.HeaderKey)
	switch x.settling = r.Header[wire.HeaderSettle] != nil; {
	case x.settling:
		x.Policy.Retryable = idempotent
		x.Observed.Method += wire.SettleSuffix
	case !safe && x.serveNested():
		return
	case safe || idempotent && key != `""`:
		x.passThrough()
		return
	case key == "" && x.badHeader == nil && (m.config.OptionalKey.Match(r) || m.config.Idempotent.Match(r)):
		if !transactional {
			x.passThrough()
			return
		}
		x.Key = message.RandomKey() // its transaction needs a record
	}
	x.streaming = !x.settling && m.config.Streaming.Match(r)
	x.Memory = m.server.Hold()
	defer x.Memory.Release()
	x.recorder = &recorder{
		w: w, conn: r.Context(), before: w.Header().Clone(), streaming: x.streaming,
		keep: x.Policy.ReplayResult, room: m.server.MaxStored, maxStored: m.server.MaxStored,
	}
	if transactional {
		x.recorder.hold, x.recorder.room = true, m.server.MaxReply
	}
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
