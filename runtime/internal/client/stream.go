package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/service"
	"github.com/dogen/dogen/runtime/internal/stream"
)

// A StreamSender is a [Sender] for calls with streams.
type StreamSender interface {
	// SendStream sends upload, if it is not nil, in place of the attempt's body. If the
	// reply is a result stream, which wantStream asks for, it returns that unread.
	SendStream(ctx context.Context, a message.Attempt, upload io.ReadCloser, wantStream bool) (message.Reply, io.ReadCloser, error)
}

// An UnreadableError is a [StreamSender]'s error for a reply that makes no sense.
type UnreadableError struct{ Err error }

func (e *UnreadableError) Error() string { return e.Err.Error() }

// CarryStreams gives t a way to send calls with streams. It must come before the first call.
func (t *Transport) CarryStreams(s StreamSender) *Transport {
	t.streams = s
	return t
}

var (
	errNoStreams  = errors.New("the method has a stream, which a do.Sender cannot carry; use do.HTTP, do.InProcess or package socket")
	errStreamStep = errors.New("a method with a stream cannot be a step, since a history cannot hold the stream; call it inside flow.Step")
	errRedoUpload = errors.New("a redo's upload must be an io.Seeker that stands at its start, since the rest of a half-read one would pass for the whole")
)

// A streamCall is a call with an upload, a result stream, or both.
type streamCall struct {
	call
	upload     *upload
	wantStream bool
	spent      bool    // a retry was given up, since the upload cannot be sent again
	result     *result // of the attempt that was answered with a stream
}

// CallStream is [Stub.Call] for a method with a stream. Observers see a call with a
// result stream end when that stream does.
func (cl *Stub) CallStream(ctx context.Context, method string, args any, streams service.Streams, results []any) error {
	info := message.Target{Service: cl.service.Name, Method: method, Object: cl.object}
	s := scope.From(ctx)
	c := &streamCall{call: call{Stub: cl, first: message.Attempt{Target: info, MaxReplyBytes: cl.transport.config.MaxReply}}}
	unprepared := c.prepare(ctx, s, args, streams.In)
	if !belongsToRun(s) {
		return c.run(OutsideOrchestration(ctx, s), s, unprepared, streams.Out, results)
	}
	return s.Orchestration.Call(ctx, &scope.Call{
		Service: info.Service, Object: info.Object, Method: info.Method, Errors: cl.service.Errors,
		NoStep: cl.transport.config.NewError(info, Unsent(errStreamStep)),
		Send: func(ctx context.Context, key string, inDoubtSince time.Time, _ []any) scope.Sent {
			if c.retry.InDoubtSince = inDoubtSince; !c.first.Chosen {
				c.first.Key, c.first.Chosen = key, true
			}
			return scope.Sent{Err: c.run(OutsideOrchestration(ctx, s), s, unprepared, streams.Out, results)}
		},
	})
}

// run makes the call's attempts, unless it could not be prepared.
func (c *streamCall) run(ctx context.Context, s *scope.Scope, unprepared error, out service.Out, results []any) (err error) {
	var e Ending
	var handedOver bool
	ctx, done := c.transport.config.OnCall.Begin(ctx, c.first.Target)
	defer func() {
		if !handedOver {
			done(CallEnd{e, err})
		}
	}()
	if unprepared != nil {
		e = Unprepared(s, unprepared)
		e.InDoubt = e.InDoubt || !c.retry.InDoubtSince.IsZero()
		return c.transport.config.NewError(c.first.Target, e)
	}
	if e = c.transport.Redo(ctx, c.first.Target, c.retry, c.redo, c.exchange); c.spent {
		e.Stop = retry.UploadSpent
	}
	switch err = c.conclude(ctx, e, results); {
	case err != nil:
		if c.result != nil {
			_, _ = c.result.hangUp() // the call has failed already
		}
		c.upload.putBack()
	case c.result != nil:
		handedOver = true
		c.result.handOver(ctx, out, e, done)
	}
	return err
}

func (c *streamCall) prepare(ctx context.Context, s *scope.Scope, args any, in io.Reader) (err error) {
	if err := c.call.prepare(s, args); err != nil {
		return err
	}
	if c.transport.streams == nil {
		return errNoStreams
	}
	if err := awaitPutBack(ctx, in); err != nil {
		return err
	}
	method := c.service.Methods[c.first.Method]
	if c.wantStream = method.StreamOut; method.StreamIn {
		c.upload, err = newUpload(in, c.transport.config.MaxStream)
	}
	if err == nil && c.redo != nil && c.upload != nil && !c.upload.atStart() {
		return errRedoUpload
	}
	return err
}

func (c *streamCall) exchange(ctx context.Context, try retry.Try, header http.Header) Verdict {
	// As within one loop, a body that may be running again does not retry its own calls.
	if p := c.retry.Policy; !c.retry.InDoubtSince.IsZero() && (!p.UsesLedger() || p.Transactional) {
		try.NoRetry = true
	}
	attempt, cancel := context.WithCancelCause(ctx)
	r := &result{call: &c.call, cancel: cancel}
	waiting, answered := c.timeAttempt(cancel)
	var body io.ReadCloser
	if c.upload != nil {
		r.upload = c.upload.newBody(attempt, c.first.Body, waiting)
		body = r.upload
	}
	reply, err := c.open(attempt, Stamped(ctx, c.first, try, header), body, r)
	if answered(); err != nil && attempt.Err() != nil && ctx.Err() == nil && JudgeError(err).Kind == retry.Doubt {
		err = context.Cause(attempt)
	}
	v := c.judge(reply, err)
	if unreadable, ok := errors.AsType[*UnreadableError](err); ok {
		v = JudgeUnreadable(unreadable.Err)
	}
	if v.Kind == retry.Answered && r.frames != nil {
		c.result = r
		return v
	}
	switch pump, failed := r.hangUp(); {
	case v.Kind == retry.Answered && failed == nil:
	case failed != nil:
		if v.Kind == retry.Answered {
			v.Kind = retry.Doubt
		}
		v.Retry, v.Err = false, failed
	case v.Kind == retry.Doubt && ctx.Err() != nil:
		v.Retry, v.Err = false, ctx.Err() // and not what the cut upload led to
	case v.Retry && pump != nil && !c.upload.rewind(ctx, pump):
		v.Retry, c.spent = false, true
	}
	return v
}

// open sends an attempt, and reads a result stream as far as its first line, which
// becomes the reply's body.
func (c *streamCall) open(ctx context.Context, a message.Attempt, body io.ReadCloser, r *result) (reply message.Reply, err error) {
	if reply, r.body, err = c.transport.streams.SendStream(ctx, a, body, c.wantStream); r.body == nil {
		return reply, err
	}
	r.frames = stream.NewReader(r.body, a.MaxReplyBytes, c.transport.config.MaxStream)
	if reply.Body, err = r.frames.Head(nil); errors.Is(err, stream.ErrLongLine) {
		err = &UnreadableError{fmt.Errorf("%w (do.MaxReplyBytes)", err)}
	}
	return reply, err
}

// timeAttempt applies the attemptTimeout to each wait for the server: to take the next
// piece of an upload, and to answer. It does not count the waits for the upload's source.
func (c *streamCall) timeAttempt(cancel context.CancelCauseFunc) (waiting func(forSource bool), answered func()) {
	p := c.retry.Policy
	if p.AttemptTimeout == 0 {
		return func(bool) {}, func() {}
	}
	var over atomic.Bool
	timer := time.AfterFunc(p.AttemptTimeout, func() {
		if !over.Load() {
			cancel(AttemptTimedOut(p))
		}
	})
	waiting = func(forSource bool) {
		if timer.Stop(); !forSource && !over.Load() {
			timer.Reset(p.AttemptTimeout)
		}
	}
	return waiting, func() {
		over.Store(true)
		timer.Stop()
	}
}
