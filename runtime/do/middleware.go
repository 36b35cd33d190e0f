package do

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/ledger"
)

// A MiddlewareOption configures [Middleware]. Every [HandlerOption] is one.
type MiddlewareOption interface{ applyToMiddleware(*middlewareConfig) }

type middlewareConfig struct {
	serverConfig
	routes routes
	policy policy.Policy
}

// ReplayResult makes a [Middleware] store each response, and answer a replay with
// its status, headers and body, as replay=result does for a method. Set-Cookie,
// hop-by-hop headers and trailers are not stored.
func ReplayResult() MiddlewareOption { return replayResult{} }

type replayResult struct{}

func (replayResult) applyToMiddleware(c *middlewareConfig) { c.policy.ReplayResult = true }

// Middleware makes a handler run at most once for each Idempotency-Key, as the
// IETF draft of that header describes. An unsafe request without a key gets 400,
// one whose key came with another payload 422, and a replay 409, unless
// [ReplayResult] is given. Safe methods and [IdempotentRoutes] pass through, and
// the safe ones without [WithCaller].
//
// The handler's context outlives the caller's connection, and has [Key] and
// [Caller]. Middleware panics if the ledger is nil or an option is out of range.
func Middleware(l ledger.Ledger, opts ...MiddlewareOption) func(http.Handler) http.Handler {
	config := middlewareConfig{serverConfig: defaultServerConfig()}
	for _, opt := range opts {
		opt.applyToMiddleware(&config)
	}
	if l == nil {
		config.check(errors.New("the ledger is nil"))
	}
	if config.err != nil {
		panic("do.Middleware: " + config.err.Error())
	}
	s := newServer(l, config.serverConfig, func() []callerr.Declaration { return nil })
	return func(next http.Handler) http.Handler {
		return &middleware{server: s, routes: config.routes, policy: config.policy, next: next}
	}
}

type middleware struct {
	server *server
	routes routes
	policy policy.Policy
	next   http.Handler
}

// httpService stands for the service in the records of plain requests. No
// interface can have this name.
const httpService = "http/"

func (m *middleware) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := &Attempt{CallInfo: CallInfo{Service: "http", Method: knownMethod(r.Method)}, Header: r.Header}
	badHeader := a.readHeaders(r.Header)
	if m.routes.idempotent(r) {
		m.passThrough(w, r, a)
		return
	}

	ctx, done := m.server.observeServe(r.Context(), CallInfo{Service: a.Service, Method: a.Method}, r.Header)
	result := ServeResult{Code: wire.Panic, Ran: true} // stands if the response is aborted
	defer func() { done(result) }()

	recorder := newRecorder(w, m.policy.ReplayResult, m.server.maxStored)
	d := admit.Decision{}
	if badHeader != nil {
		d.Problem = badRequest("%v", badHeader)
	} else {
		d = m.decide(ctx, recorder, r, a)
	}
	if recorder.panicked {
		if recorder.status != 0 {
			panic(http.ErrAbortHandler) // half a response must not pass for a whole one
		}
		recorder.resetHeader()
		d.Problem = methodPanicked()
	}
	result = ServeResult{Ran: d.Ran, Replayed: d.Replay != nil, Ledger: d.Ledger}
	switch {
	case d.Problem != nil:
		result.Code = d.Problem.Code
		writeReply(w, problemReply(d.Problem))
	case d.Replay != nil:
		maps.Copy(w.Header(), d.Replay.Header)
		w.Header()[wire.HeaderReplayed] = valueTrue
		w.WriteHeader(d.Replay.Status)
		_, _ = w.Write(d.Replay.Body) // a caller that has left retries, or not
	}
}

// knownMethod keeps callers from inventing names for observers.
func knownMethod(method string) string {
	switch method {
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return method
	}
	return ""
}

// passThrough serves a request that may run twice. Its writer is not wrapped, so
// a WebSocket upgrade finds all that it needs.
func (m *middleware) passThrough(w http.ResponseWriter, r *http.Request, a *Attempt) {
	s := scope.Scope{NoRetry: a.NoRetry, Chain: a.Chain, Shared: scope.From(r.Context()).Shared}
	if !isSafe(r.Method) {
		var p *wire.Problem
		if s.Caller, p = m.server.caller(r.Context(), a); p != nil {
			writeReply(w, problemReply(p))
			return
		}
		s.Key = cmp.Or(a.Key, randomKey())
		s.Record = recordOf(r, s)
	}
	w.Header()[wire.HeaderHandler] = valueOne
	m.next.ServeHTTP(w, r.WithContext(scope.With(r.Context(), s)))
}

func (m *middleware) decide(ctx context.Context, w *recorder, r *http.Request, a *Attempt) (d admit.Decision) {
	arrived := time.Now()
	if d.Problem = m.server.admitter.Enter(); d.Problem != nil {
		return d
	}
	defer m.server.admitter.Leave()
	if a.Body, d.Problem = m.server.readRequest(r); d.Problem != nil {
		return d
	}
	s := scope.Scope{Key: a.Key, NoRetry: a.NoRetry, Chain: a.Chain, Shared: scope.From(ctx).Shared}
	if s.Caller, d.Problem = m.server.caller(ctx, a); d.Problem != nil {
		return d
	}
	if d.Problem = checkKey(a.Key); d.Problem != nil {
		return d
	}
	s.Record = recordOf(r, s)
	payload := a.Body
	if len(payload) == 0 { // an outer handler may have read it, as CSRF checks do
		if payload = []byte(r.PostForm.Encode()); r.MultipartForm != nil || len(payload) == 0 && r.ContentLength > 0 {
			d.Problem = badRequest("the server read the body before do.Middleware could compare it")
			return d
		}
	}
	request := admission(a, arrived, m.policy, s.Record, payloadFingerprint(r, payload))
	return m.server.admitter.Admit(ctx, &request, func(ctx context.Context, _ *sql.Tx) (e admit.Ending) {
		defer func() {
			if value := recover(); value != nil {
				if value != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
					m.server.logPanic(ctx, a.CallInfo, value)
				}
				w.panicked = true
				e.Outcome = wire.Outcome{
					Status: http.StatusInternalServerError,
					Header: http.Header{"Content-Type": valueProblem, wire.HeaderMarker: valueOne, wire.HeaderCode: {wire.Panic}},
					Body:   methodPanicked().Encode(),
				}
			}
		}()
		inner := r.WithContext(scope.With(ctx, s))
		inner.Body = io.NopCloser(bytes.NewReader(a.Body))
		m.next.ServeHTTP(w, inner)
		return admit.Ending{Outcome: w.outcome()}
	})
}

// recordOf names a plain request's record by its path as the caller sent it, so
// that handlers behind [http.StripPrefix] can share a ledger. The host is left
// out, since it may differ from replica to replica.
func recordOf(r *http.Request, s scope.Scope) ledger.Digest {
	path := r.URL.EscapedPath()
	if strings.HasPrefix(r.RequestURI, "/") {
		path, _, _ = strings.Cut(r.RequestURI, "?")
	}
	return wire.RecordID(s.Caller, httpService, path, r.Method, s.Key)
}

// payloadFingerprint covers the query and the body: JSON as a dispatcher would,
// and anything else byte for byte.
func payloadFingerprint(r *http.Request, body []byte) ledger.Digest {
	if isJSON(first(r.Header, "Content-Type")) {
		if canonical, err := codec.Fingerprint(body); err == nil {
			return wire.Hash("json", r.URL.RawQuery, string(canonical[:]))
		}
	}
	return wire.Hash("bytes", r.URL.RawQuery, string(body))
}
