package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/service"
)

// A Stub is the inside of a generated client.
type Stub struct {
	transport *Transport
	service   *service.Service
	object    string
	overrides Overrides
	err       error // what is wrong with how it was made; every call returns it
}

// NewStub returns a stub of a service, or of one of its objects. If err is set,
// or an option is wrong, every call fails unsent.
func NewStub(t *Transport, s *service.Service, object string, o Overrides, err error) *Stub {
	return &Stub{transport: t, service: s, object: object, overrides: o, err: errors.Join(t.config.Err, o.Err, err)}
}

var errNoSuchMethod = errors.New("the service has no such method")

// A call is one use of a stub's method.
type call struct {
	*Stub
	first message.Attempt // what all its attempts have in common
	retry retry.Call
	args  any

	redo     *wire.Ticket // set if the call is a redo
	settling bool

	// The last attempt's answer: results, or a problem.
	results []byte
	problem *wire.Problem
}

// Call makes a call, or hands it to the orchestration that ctx belongs to.
func (cl *Stub) Call(ctx context.Context, method string, args any, results []any) (err error) {
	info := message.Target{Service: cl.service.Name, Method: method, Object: cl.object}
	s := scope.From(ctx)
	if belongsToRun(s) {
		return cl.step(ctx, s, info, args, results)
	}
	ctx = OutsideOrchestration(ctx, s)
	var e Ending
	if len(cl.transport.config.OnCall) > 0 {
		var done func(CallEnd)
		ctx, done = cl.transport.config.OnCall.Begin(ctx, info)
		defer func() { done(CallEnd{e, err}) }()
	}
	c := call{Stub: cl, first: message.Attempt{Target: info, MaxReplyBytes: cl.transport.config.MaxReply}}
	if err := c.prepare(s, args); err != nil {
		return cl.transport.config.NewError(info, Unprepared(s, err))
	}
	e = cl.transport.Redo(ctx, info, c.retry, c.redo, c.exchange)
	return c.conclude(ctx, e, results)
}

// prepare settles the call's policy, key and body, once for all its attempts.
func (c *call) prepare(s *scope.Scope, args any) (err error) {
	method := c.service.Methods[c.first.Method]
	switch {
	case c.err != nil:
		return c.err
	case method == nil:
		return errNoSuchMethod
	}
	c.retry = RetryCall(s, c.first.Target, c.overrides.Over(method.Policy))
	c.first.Chain, c.first.Once = s.Waiting(), !method.Policy.Retryable
	if method.Key != "" {
		c.first.Key, err = codec.KeyAt(args, method.Key)
		c.first.Chosen = true
	} else {
		c.first.Key, c.first.Chosen, err = KeyOf(s)
	}
	if err != nil {
		return err
	}
	c.args = args
	if c.first.Body, err = codec.EncodeArgs(args); err != nil {
		return err
	}
	if size := len(c.first.Body); size > c.transport.config.MaxRequest {
		return fmt.Errorf("the arguments take %d bytes; the limit is %d (do.MaxRequestBytes)", size, c.transport.config.MaxRequest)
	}
	return c.prepareRedo(s, method.Key != "")
}

func (c *call) exchange(ctx context.Context, try retry.Try, header http.Header) Verdict {
	a := Stamped(ctx, c.first, try, header)
	if c.settling {
		a.Deadline = SettleWait(a.Deadline, c.retry.Policy.AttemptTimeout)
	}
	if limit := c.retry.Policy.AttemptTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, AttemptTimedOut(c.retry.Policy))
		defer cancel()
	}
	return c.judge(c.transport.sender.Send(ctx, a))
}

// judge returns the verdict on what a sender brought back, and keeps the answer.
func (c *call) judge(reply message.Reply, err error) Verdict {
	c.results, c.problem = nil, nil
	switch {
	case err != nil:
		return JudgeError(err)
	case reply.Foreign:
		return JudgeForeign(reply.Status, reply.RetryAfter)
	case len(reply.Body) > c.first.MaxReplyBytes:
		return JudgeUnreadable(fmt.Errorf("it is over the limit of %d bytes (do.MaxReplyBytes)", c.first.MaxReplyBytes))
	case reply.Status == http.StatusOK:
		c.results = reply.Body
		return Verdict{Verdict: retry.Verdict{Kind: retry.Answered}, Replayed: reply.Replayed}
	}
	if c.problem, err = wire.DecodeProblem(reply.Body); err != nil {
		return JudgeUnreadable(fmt.Errorf("HTTP status %d: %w", reply.Status, err))
	}
	v := JudgeProblem(c.problem, reply.RetryAfter, callerr.FromProblem(c.problem, c.service.Errors()))
	v.Replayed = reply.Replayed
	return v
}

// conclude turns the last answer into the call's results or its error.
func (c *call) conclude(ctx context.Context, e Ending, results []any) error {
	switch {
	case !e.Answered:
	case c.problem == nil:
		err := codec.DecodeResults(c.results, results)
		if err == nil {
			return nil
		}
		e.InDoubt, e.Last = true, JudgeUnreadable(err).Err
	case e.InDoubt && c.problem.Released:
		// With its key free again, an attempt that is in doubt may yet run the method.
		e.Last = errors.New(c.problem.Detail)
	case c.problem.Doubt:
		return callerr.WithTicket(callerr.FromProblem(c.problem, c.service.Errors()), c.ticket(ctx, e))
	default:
		return callerr.FromProblem(c.problem, c.service.Errors())
	}
	if e.InDoubt {
		e.Ticket, e.Last, e.First = c.ticket(ctx, e), c.undeclared(ctx, e.Last), c.undeclared(ctx, e.First)
	}
	return c.transport.config.NewError(c.first.Target, e)
}

// undeclared reduces the cause of a failure in doubt to its text, if it would pass for one of
// the method's declared errors. A hook or an upload's reader may return another call's.
func (c *call) undeclared(ctx context.Context, cause error) error {
	if cause == nil || cause == ctx.Err() { //nolint:errorlint // the context's error stands bare
		return cause
	}
	if matches, _ := callerr.Describe(cause, c.service.Errors()); len(matches) > 0 {
		return errors.New(cause.Error())
	}
	return cause
}
