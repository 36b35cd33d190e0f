package middleware

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/admit"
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
	streaming bool
	freed     bool // the handler ran, and its transaction gave the key back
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
			x.writeProblem(p)
			return
		}
	}
	x.w.Header()[wire.HeaderHandler] = httpwire.ValueOne
	x.serveCopy(x.w, x.r.WithContext(scope.With(x.r.Context(), s)))
}

func (x *exchange) Read() (p *wire.Problem) {
	if x.badHeader != nil {
		return wire.BadRequestf("%v", x.badHeader)
	}
	if x.streaming {
		return nil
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

// Args is never called, since a middleware takes no guard.
func (x *exchange) Args() map[string]any { return nil }

func (x *exchange) Invoke(ctx context.Context) (result admit.Result) {
	defer func() {
		// An abort is the one panic that net/http does not log.
		if value := recover(); value == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
			result = x.Failure(server.MethodPanicked(), x.Policy.Transactional)
		} else if value != nil {
			panic(value)
		}
	}()
	if x.streaming {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(x.r.Context(), cancel)()
	}
	inner := x.r.WithContext(context.WithValue(ctx, claimant{}, x))
	if !x.streaming && x.r.Body != http.NoBody {
		inner.Body = io.NopCloser(bytes.NewReader(x.Body))
	}
	x.serveCopy(x.recorder, inner)

	switch silent := x.recorder.status == 0; {
	case x.Policy.Transactional:
		result = x.verdict(ctx)
		x.freed = result.Free
		return result
	case x.cutShort() || silent && bypassed(x.w):
		return admit.Result{}
	case silent && underEcho(x.w):
		return admit.Result{Late: x.recorder.expectLate()}
	case silent && admit.CutOff(ctx):
		return x.Failure(wire.AfterRun(wire.OutcomeUnknown, "the handler's context ended, and it wrote no response"), false)
	}
	x.recorder.end()
	return admit.Result{Outcome: x.recorder.stored()}
}

// cutShort reports whether the handler may have stopped because its caller left.
func (x *exchange) cutShort() bool { return x.streaming && x.r.Context().Err() != nil }

func (x *exchange) Fail(p *wire.Problem) wire.Outcome {
	x.failure = p
	return wire.Outcome{
		Status: p.Status,
		Header: http.Header{"Content-Type": httpwire.ValueProblem, wire.HeaderMarker: httpwire.ValueOne, wire.HeaderCode: {p.Code}},
		Body:   p.Encode(),
	}
}

func (x *exchange) Reply(d admit.Decision) (status int, code string) {
	if d.Problem == nil {
		d.Problem = x.failure
	}
	if x.freed { // so the response does not speak for another attempt that is still on its way
		x.recorder.before[wire.HeaderReleased] = httpwire.ValueOne
	}
	if d.Problem != nil && d.Ran {
		if x.recorder.status != 0 && !x.recorder.hold {
			panic(http.ErrAbortHandler) // half a response must not pass for a whole one
		}
		x.recorder.resetHeader()
	}
	if !d.Ran && x.server.Draining() {
		httpwire.AskToClose(x.w)
	}
	switch {
	case d.Problem != nil && !x.read:
		x.Memory.Release() // what was read is garbage, and the caller may be slow to stop sending
		x.server.Challenge(x.w, d.Problem.Status)
		httpwire.WriteRefusal(x.w, x.r, message.ProblemReply(d.Problem), x.unreadLimit())
		return d.Problem.Status, d.Problem.Code
	case d.Problem != nil:
		x.writeProblem(d.Problem)
		return d.Problem.Status, d.Problem.Code
	case d.Replay != nil:
		x.replay(d.Replay)
		return d.Replay.Status, ""
	case x.recorder.hold:
		x.recorder.release()
	}
	return cmp.Or(x.recorder.status, http.StatusOK), ""
}

func (x *exchange) writeProblem(p *wire.Problem) {
	x.server.Challenge(x.w, p.Status)
	httpwire.WriteReply(x.w, message.ProblemReply(p))
}

func (x *exchange) replay(o *wire.Outcome) {
	x.Memory.Add(len(o.Body))
	x.w.Header()[wire.HeaderReplayed] = httpwire.ValueTrue
	if x.read {
		writeResponse(x.w, o)
		return
	}
	// Closing a connection with bytes unread resets it, and the caller would lose the replay.
	if x.r.ProtoMajor == 1 && x.r.Header["Expect"] == nil && http.NewResponseController(x.w).SetReadDeadline(time.Now().Add(skipTime)) == nil {
		_, _ = io.Copy(io.Discard, x.r.Body) // an error means that the caller has stopped
	}
	writeResponse(x.w, o)
}

// skipTime bounds the wait for the rest of an upload that is a replay.
const skipTime = 10 * time.Second

// unreadLimit is how much of a refused body to throw away, so that its sender gets to read the answer.
func (x *exchange) unreadLimit() int {
	if x.streaming {
		return math.MaxInt
	}
	return x.server.MaxRequest
}
