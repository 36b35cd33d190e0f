package client

import (
	"context"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// belongsToRun reports whether an orchestrator's run must make a call, and give it its
// key. A redo inside a flow.Step has its ticket's key instead.
func belongsToRun(s *scope.Scope) bool {
	return s.Orchestration != nil && (s.Replayed() || s.Redo == nil)
}

// step hands a call over to the orchestrator's run that it is made in. Observers
// see only what the run sends, so a replay is silent.
func (cl *Stub) step(ctx context.Context, s *scope.Scope, info message.Target, args any, results []any) error {
	c := &stepCall{call: call{Stub: cl, first: message.Attempt{Target: info, MaxReplyBytes: cl.transport.config.MaxReply}}}
	handed := &scope.Call{
		Service: info.Service, Object: info.Object, Method: info.Method,
		Results: results, Errors: cl.service.Errors, Send: c.send,
	}
	if err := c.prepare(s, args); err != nil {
		handed.Err, handed.Misconfigured = cl.transport.config.NewError(info, Unprepared(s, err)), cl.err != nil
	} else if handed.Body = c.first.Body; c.first.Chosen {
		handed.Key = c.first.Key
	}
	if c.retry.Policy.UsesLedger() {
		handed.Settle = c.settle
	}
	return s.Orchestration.Call(ctx, handed)
}

// A stepCall is a call that a run may send more than once.
type stepCall struct {
	call
	entered bool // the method has been entered, and gave its key back
}

func (c *stepCall) send(ctx context.Context, key string, inDoubtSince time.Time, results []any) (sent scope.Sent) {
	var e Ending
	ctx, done := c.transport.config.OnCall.Begin(OutsideOrchestration(ctx, scope.From(ctx)), c.first.Target)
	defer func() { done(CallEnd{e, sent.Err}) }()

	c.first.Key, c.first.Chosen, c.retry.InDoubtSince = key, true, inDoubtSince
	// As within one loop, a body that may be running again does not retry its own calls.
	p := c.retry.Policy
	again := c.entered || !inDoubtSince.IsZero() && (!p.UsesLedger() || p.Transactional)
	e = c.transport.Attempts(ctx, c.first.Target, c.retry, func(ctx context.Context, try retry.Try, header http.Header) Verdict {
		try.NoRetry = try.NoRetry || again
		v := c.exchange(ctx, try, header)
		c.entered, sent.After, sent.Misconfigured = c.entered || v.Entered, v.After, v.Misconfigured
		return v
	})
	// The run's later sends are retries already, and retries do not multiply.
	c.retry.Policy.MaxRetries = 0

	sent.Reply, sent.Err = c.results, c.conclude(ctx, e, results)
	sent.MayHaveRun = e.Answered || e.InDoubt
	if e.Answered {
		sent.Transient = sent.Err != nil && c.problem == nil // the results could not be read
	} else {
		sent.Transient = e.Stop != "" || e.Code == "" || e.Code == wire.Overloaded || e.Code == wire.Unauthenticated
	}
	return sent
}

// settle implements [scope.Call.Settle]. A call that did not run fails as a cancelled one.
func (c *stepCall) settle(ctx context.Context, key string, inDoubtSince time.Time, results []any) (sent scope.Sent, refused bool) {
	ticket := NewTicket(&c.first, nil, Ending{})
	ticket.Key, ticket.Chosen, ticket.Sent = key, true, inDoubtSince
	var e Ending
	ctx = OutsideOrchestration(ctx, scope.From(ctx))
	sent.Reply, e, sent.Err = c.Stub.settle(ctx, c.first.Method, ticket.Encode(), results)
	// An earlier execution of a flow.Step may have settled the call, and sent a redo.
	if fenced, err := wire.ParseTicket(e.Ticket); e.Code == wire.NotRun && err == nil && fenced.Redo < wire.MaxRedos {
		fenced.Redo++
		sent.Reply, e, sent.Err = c.Stub.settle(ctx, c.first.Method, fenced.Encode(), results)
	}
	switch {
	case e.Code == wire.NotRun:
		return scope.Sent{Err: c.transport.config.NewError(c.first.Target, Unsent(context.Canceled))}, false
	case e.Answered:
		// If the results could not be read, the call's next try says so.
		sent.MayHaveRun = true
		return sent, sent.Err != nil && e.Code == ""
	}
	sent.MayHaveRun, sent.Transient = true, true
	return sent, e.Code != "" && e.Code != wire.Unavailable && e.Code != wire.Overloaded
}

// OutsideOrchestration returns ctx, whose scope is s, without its run. What observers and
// the header hook call is no step: a replay would not repeat it.
func OutsideOrchestration(ctx context.Context, s *scope.Scope) context.Context {
	if s.Orchestration == nil {
		return ctx
	}
	outside := *s
	outside.Orchestration = nil
	return scope.With(ctx, outside)
}
