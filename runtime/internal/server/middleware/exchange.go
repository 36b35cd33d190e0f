package middleware

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/ledger"
)

// An exchange is the [server.Handler] of one request and its response.
type exchange struct {
	server.Request
	*middleware
	w         http.ResponseWriter
	r         *http.Request
	badHeader error
	read      bool
	settling  bool
	recorder  *recorder
	failure   *wire.Problem // takes the place of the handler's response
}

// passThrough serves a request that may run twice. Its writer is not wrapped, so
// a WebSocket upgrade finds all that it needs.
func (x *exchange) passThrough() {
	s := scope.Scope{NoRetry: x.NoRetry, Chain: x.Chain, Shared: x.Shared}
	if !httpwire.IsSafe(x.r.Method) {
		var p *wire.Problem
		if s, p = x.server.Bypass(x.r.Context(), &x.Request); p != nil {
			httpwire.WriteReply(x.w, message.ProblemReply(p))
			return
		}
	}
	x.w.Header()[wire.HeaderHandler] = httpwire.ValueOne
	x.next.ServeHTTP(x.w, x.r.WithContext(scope.With(x.r.Context(), s)))
}

func (x *exchange) Read() (p *wire.Problem) {
	if x.badHeader != nil {
		return wire.BadRequestf("%v", x.badHeader)
	}
	x.Body, p = httpwire.ReadRequest(x.r, x.server.MaxRequest, &x.Memory)
	switch x.read = p == nil; {
	case p != nil || !x.settling:
		return p
	case x.Key != "":
		return wire.BadRequestf("a settle must not have an %s, or a server that cannot settle would run it", wire.HeaderKey)
	}
	return x.ReadSettle(x.Body)
}

func (x *exchange) Decode() (ledger.Digest, *wire.Problem) {
	payload, r := x.Body, x.r
	if len(payload) == 0 { // an outer handler may have read it, as CSRF checks do
		if payload = []byte(r.PostForm.Encode()); r.MultipartForm != nil || len(payload) == 0 && r.ContentLength > 0 {
			return ledger.Digest{}, wire.BadRequestf("the server read the body before do.Middleware could compare it")
		}
	}
	return payloadFingerprint(r, payload), nil
}

// payloadFingerprint covers the query and the body: JSON as a dispatcher would,
// and anything else byte for byte.
func payloadFingerprint(r *http.Request, body []byte) ledger.Digest {
	if httpwire.IsJSON(httpwire.First(r.Header, "Content-Type")) {
		if canonical, err := codec.Fingerprint(body); err == nil {
			return wire.Hash("json", r.URL.RawQuery, string(canonical[:]))
		}
	}
	return wire.Hash("bytes", r.URL.RawQuery, string(body))
}

// Args is never called, since a middleware takes no guard.
func (x *exchange) Args() map[string]any { return nil }

func (x *exchange) Invoke(ctx context.Context) (result admit.Result) {
	defer func() {
		// An abort is the one panic that net/http does not log.
		if value := recover(); value == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
			result = x.Failure(server.MethodPanicked(), false)
		} else if value != nil {
			panic(value)
		}
	}()
	inner := x.r.WithContext(ctx)
	inner.Body = io.NopCloser(bytes.NewReader(x.Body))
	x.next.ServeHTTP(x.recorder, inner)
	return admit.Result{Outcome: x.recorder.outcome()}
}

func (x *exchange) Fail(p *wire.Problem) wire.Outcome {
	x.failure = p
	return wire.Outcome{
		Status: p.Status,
		Header: http.Header{"Content-Type": httpwire.ValueProblem, wire.HeaderMarker: httpwire.ValueOne, wire.HeaderCode: {p.Code}},
		Body:   p.Encode(),
	}
}

func (x *exchange) Reply(d admit.Decision) (status int, code string) {
	if x.failure != nil {
		if x.recorder.status != 0 {
			panic(http.ErrAbortHandler) // half a response must not pass for a whole one
		}
		x.recorder.resetHeader()
		d.Problem = x.failure
	}
	if !d.Ran && x.server.Draining() {
		httpwire.AskToClose(x.w)
	}
	switch {
	case !x.read:
		x.Memory.Release() // what was read is garbage, and the caller may be slow to stop sending
		httpwire.WriteRefusal(x.w, x.r, message.ProblemReply(d.Problem), x.server.MaxRequest)
		return d.Problem.Status, d.Problem.Code
	case d.Problem != nil:
		httpwire.WriteReply(x.w, message.ProblemReply(d.Problem))
		return d.Problem.Status, d.Problem.Code
	case d.Replay != nil:
		x.Memory.Add(len(d.Replay.Body))
		maps.Copy(x.w.Header(), d.Replay.Header)
		x.w.Header()[wire.HeaderReplayed] = httpwire.ValueTrue
		x.w.WriteHeader(d.Replay.Status)
		_, _ = x.w.Write(d.Replay.Body) // a caller that has left retries, or not
		return d.Replay.Status, ""
	}
	return cmp.Or(x.recorder.status, http.StatusOK), ""
}
