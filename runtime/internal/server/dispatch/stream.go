package dispatch

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/internal/service"
	"github.com/dogen/dogen/runtime/internal/stream"
)

var (
	errShutdown     = errors.New("the server is shutting down")
	errObjectClosed = errors.New("the object was closed")
)

// A streamCall is the [server.Handler] of one attempt at a method with a stream.
type streamCall struct {
	*call
	w       http.ResponseWriter
	request *http.Request
	pace    *pace
	upload  *upload // nil without one
	streams service.Streams
	stay    *server.Stay // nil until the method is invoked

	// life ends when the streams must: the caller has left, the server is shutting down,
	// or the call is over.
	life context.Context
	end  context.CancelCauseFunc
	// ctx is the method's, if it has a result stream. Once it has returned, ctx ends with life.
	ctx     context.Context
	opened  bool // the method has returned a result stream
	replied bool // the reply is that stream
	abort   bool // it failed, and has no frames in which to say so
}

// serveStream serves POST {base}/{service}/{method}:stream.
func (d *Dispatcher) serveStream(w http.ResponseWriter, r *http.Request, a message.Attempt, badHeader error) {
	name := strings.TrimSuffix(a.Method, wire.StreamSuffix)
	if m := d.service.Methods[name]; m != nil && m.Streams() {
		a.Method = name
	}
	c := &streamCall{call: d.newCall(a), w: w, request: r, pace: newPace(w, r)}
	defer c.Memory.Release()
	c.life, c.end = context.WithCancelCause(r.Context())
	defer c.end(nil)
	if c.method != nil {
		c.method = c.bind(*c.method)
	}
	var bodyRead bool
	c.readBody = func() (body []byte, p *wire.Problem) {
		if p := checkRequest(w, r, c.method != nil && c.upload == nil, badHeader); p != nil || c.method == nil {
			return nil, p
		}
		if c.life.Err() != nil {
			return nil, wire.NewProblem(wire.Unavailable, context.Cause(c.life).Error())
		}
		if c.upload != nil {
			return c.upload.readArgs(r, &d.server.Config, &c.Memory)
		}
		body, p = httpwire.ReadRequest(r, d.server.MaxRequest, &c.Memory)
		bodyRead = p == nil
		return body, p
	}
	defer d.server.OnShutdown(r.Context(), func() { c.interrupt(errShutdown) })()
	defer func() {
		if c.stay != nil { // the method has ended its goroutine
			c.stay.End()
		}
	}()
	d.server.Serve(r.Context(), &c.Request, c)

	if c.upload != nil {
		c.upload.close()
		bodyRead, _ = c.upload.state()
	}
	c.Memory.Release()
	c.pace.writing(true)
	switch {
	case c.abort:
		panic(http.ErrAbortHandler)
	case c.replied && !bodyRead:
		httpwire.Linger(w, r)
	case c.replied:
	case !bodyRead:
		httpwire.WriteRefusal(w, r, c.reply, math.MaxInt)
	default:
		if d.server.Draining() {
			httpwire.AskToClose(w)
		}
		httpwire.WriteReply(w, c.reply)
	}
}

// bind returns m as a method without streams, which is invoked with those of c.
func (c *streamCall) bind(m service.Method) *service.Method {
	if m.StreamIn {
		c.upload = &upload{pace: c.pace}
		c.streams.In = c.upload
	}
	invoke, out := m.InvokeStream, m.StreamOut
	m.StreamIn, m.StreamOut = false, false
	m.Invoke = func(ctx context.Context, impl, args any) ([]any, error) {
		if out {
			defer c.outlive(ctx)()
			ctx = c.ctx
		}
		results, err := invoke(ctx, impl, args, &c.streams)
		c.opened = out && err == nil
		return results, err
	}
	return &m
}

// outlive gives the method a context that is like ctx until returned is called, and
// from then on lasts as long as the result stream.
func (c *streamCall) outlive(ctx context.Context) (returned func()) {
	lasting, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	release := context.CancelFunc(func() {})
	if deadline, ok := ctx.Deadline(); ok {
		lasting, release = context.WithDeadline(lasting, deadline)
	}
	c.ctx = lasting
	stop := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			cancel(context.Cause(ctx))
		}
	})
	return func() {
		stop()
		context.AfterFunc(c.life, func() {
			cancel(context.Cause(c.life))
			release()
		})
	}
}

// interrupt ends the call's streams.
func (c *streamCall) interrupt(why error) {
	if c.end(why); c.upload != nil {
		c.upload.interrupt(why)
	}
}

func (c *streamCall) Invoke(ctx context.Context) admit.Result {
	objectClosed, closed := context.WithCancel(context.Background())
	c.stay = c.dispatcher.server.Stay(&c.Request, closed)
	defer c.stay.Resume(true)
	if c.upload != nil {
		c.upload.stay, c.upload.objectClosed = c.stay, objectClosed
		if deadline, ok := ctx.Deadline(); ok {
			defer time.AfterFunc(time.Until(deadline), func() { c.upload.interrupt(context.DeadlineExceeded) }).Stop()
		}
	}
	result := c.call.Invoke(ctx)
	if c.opened {
		result.Outcome = wire.Outcome{} // a stream cannot be replayed
		if c.streams.Out.Items != nil {
			// Watchers of this instance would miss what happens to the next.
			context.AfterFunc(objectClosed, func() { c.interrupt(errObjectClosed) })
		}
	}
	if c.upload == nil || !c.Ran { // the method says that it did nothing
		return result
	}
	// Whatever the method made of a cut upload is not the outcome of the whole one.
	if _, cut := c.upload.state(); cut != nil {
		p := wire.AfterRun(wire.OutcomeUnknown, "the upload failed: "+callerr.Text(cut, false))
		_, tooLarge := errors.AsType[stream.TooLargeError](cut)
		mayRunAgain := c.Policy.Retryable || c.Policy.Transactional
		p.Retry = mayRunAgain && !tooLarge
		return c.Failure(p, mayRunAgain && c.Policy.UsesLedger())
	}
	return result
}

// Reply sends the whole result stream, if there is one, so that observers see how it ended.
func (c *streamCall) Reply(d admit.Decision) (status int, code string) {
	status, code = c.call.Reply(d)
	if c.replied = c.opened && c.reply.Status == http.StatusOK; !c.replied {
		c.end(nil)
	}
	if c.opened {
		if p := c.sendResult(); p != nil {
			code = p.Code
		}
	}
	if c.stay != nil {
		c.stay.End()
		c.stay = nil
	}
	return status, code
}
