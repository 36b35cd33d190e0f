package do

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/bridge"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// A client is the inside of a generated stub.
type client struct {
	transport *Transport
	service   *bridge.Service
	object    string
	overrides overrides
	err       error // what is wrong with how it was made; every call returns it
}

func newClient(t *Transport, s *bridge.Service, id *ObjectID, opts []ClientOption) bridge.Client {
	c := &client{transport: t, service: s}
	if t == nil {
		c.transport, c.err = new(Transport), errors.New("the transport is nil")
	}
	for _, opt := range opts {
		opt.applyToClient(&c.overrides)
	}
	c.err = errors.Join(c.err, c.transport.err, c.overrides.err)
	if id != nil {
		c.object, c.err = id.name, errors.Join(c.err, id.check(s.Name))
	}
	return c
}

// A call is one use of a stub's method.
type call struct {
	*client
	first Attempt // what all its attempts have in common
	retry retry.Call

	// The last attempt's answer: results, or a problem.
	results []byte
	problem *wire.Problem
}

func (cl *client) Call(ctx context.Context, method string, args any, results []any) (err error) {
	info := CallInfo{Service: cl.service.Name, Method: method, Object: cl.object}
	s := scope.From(ctx)
	if s.Orchestration != nil {
		return cl.step(ctx, s, info, args, results)
	}
	var e ending
	if len(cl.transport.onCall) > 0 {
		var done func(CallResult)
		ctx, done = observe(ctx, cl.transport.onCall, info)
		defer func() { done(e.report(err)) }()
	}
	c := call{client: cl, first: Attempt{CallInfo: info, MaxReplyBytes: cl.transport.maxReply}}
	if err := c.prepare(s, args); err != nil {
		return &Error{CallInfo: info, Cause: err}
	}
	e = cl.transport.attempts(ctx, info, c.retry, c.exchange)
	return c.conclude(e, results)
}

// prepare settles the call's policy, key and body, once for all its attempts.
func (c *call) prepare(s *scope.Scope, args any) (err error) {
	method := c.service.Methods[c.first.Method]
	switch {
	case c.err != nil:
		return c.err
	case method == nil:
		return errors.New("the service has no such method")
	}
	c.retry = retryCall(s, c.first.CallInfo, c.overrides.over(method.Policy))
	c.first.Chain = s.Waiting()
	if method.Key != "" {
		c.first.Key, err = codec.KeyAt(args, method.Key)
		c.first.Chosen = true
	} else {
		c.first.Key, c.first.Chosen, err = keyOf(s)
	}
	if err != nil {
		return err
	}
	if c.first.Body, err = codec.EncodeArgs(args); err != nil {
		return err
	}
	if size := len(c.first.Body); size > c.transport.maxRequest {
		return fmt.Errorf("the arguments take %d bytes; the limit is %d (do.MaxRequestBytes)", size, c.transport.maxRequest)
	}
	return nil
}

// keyOf returns the key that [WithKey] chose, or else a random one.
func keyOf(s *scope.Scope) (key string, chosen bool, err error) {
	if s.HasNextKey {
		return s.NextKey, true, wire.CheckName("key given to do.WithKey", s.NextKey)
	}
	return randomKey(), false, nil
}

// randomKey returns 128 random bits as text.
func randomKey() string { return rand.Text() }

// stamped returns a as one attempt sends it.
func (a Attempt) stamped(ctx context.Context, try retry.Try, header http.Header) *Attempt {
	a.Stamp, a.Age, a.NoRetry, a.Header = try.Stamp, try.Age, try.NoRetry, header
	if deadline, ok := ctx.Deadline(); ok {
		a.Deadline = max(time.Until(deadline), time.Microsecond)
	}
	return &a
}

func (c *call) exchange(ctx context.Context, try retry.Try, header http.Header) verdict {
	a := c.first.stamped(ctx, try, header)
	if limit := c.retry.Policy.AttemptTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, silence(c.retry.Policy))
		defer cancel()
	}
	c.results, c.problem = nil, nil
	reply, err := c.transport.sender.Send(ctx, a)
	switch {
	case err != nil:
		return judgeError(err)
	case reply.Foreign:
		return judgeForeign(reply.Status, reply.RetryAfter)
	case len(reply.Body) > a.MaxReplyBytes:
		return judgeUnreadable(fmt.Errorf("it is over the limit of %d bytes (do.MaxReplyBytes)", a.MaxReplyBytes))
	case reply.Status == http.StatusOK:
		c.results = reply.Body
		return verdict{Verdict: retry.Verdict{Kind: retry.Answered}, replayed: reply.Replayed}
	}
	if c.problem, err = wire.DecodeProblem(reply.Body); err != nil {
		return judgeUnreadable(fmt.Errorf("HTTP status %d: %w", reply.Status, err))
	}
	v := judgeProblem(c.problem, reply.RetryAfter, callerr.FromProblem(c.problem, c.service.Errors()))
	v.replayed = reply.Replayed
	return v
}

// silence is the cause of an attempt that ran into its attemptTimeout.
func silence(p policy.Policy) error {
	return fmt.Errorf("no reply within the attemptTimeout of %v: %w", p.AttemptTimeout, context.DeadlineExceeded)
}

// conclude turns the last answer into the call's results or its error.
func (c *call) conclude(e ending, results []any) error {
	switch {
	case !e.Answered:
	case c.problem == nil:
		err := codec.DecodeResults(c.results, results)
		if err == nil {
			return nil
		}
		e.InDoubt, e.Last = true, judgeUnreadable(err).Err
	case e.InDoubt && c.problem.Released:
		// With its key free again, an attempt that is in doubt may yet run the method.
		e.Last = errors.New(c.problem.Detail)
	default:
		return callerr.FromProblem(c.problem, c.service.Errors())
	}
	return e.failure(c.first.CallInfo)
}
