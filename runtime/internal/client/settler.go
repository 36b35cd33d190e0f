package client

import (
	"context"
	"errors"
	"reflect"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// Settle finds out what became of the call to a method that a ticket names.
func (cl *Stub) Settle(ctx context.Context, method, text string, results []any) error {
	_, _, err := cl.settle(ctx, method, text, results)
	return err
}

// settle also returns the call's results as they came, and how the settle ended.
func (cl *Stub) settle(ctx context.Context, method, text string, results []any) (reply []byte, e Ending, err error) {
	s := scope.From(ctx)
	ticket, bad := wire.ParseTicket(text)
	if bad == nil {
		bad = ticket.Bind(cl.service.Name, method, cl.object)
	}
	info := message.Target{Service: cl.service.Name, Method: method + wire.SettleSuffix, Object: ticket.Object}
	ctx, done := cl.transport.config.OnCall.Begin(OutsideOrchestration(ctx, s), info)
	defer func() { done(CallEnd{e, err}) }()

	m := cl.service.Methods[method]
	switch {
	case m == nil:
		bad = errNoSuchMethod
	case s.Replayed():
		bad = ErrInOrchestration
	}
	if bad = errors.Join(cl.err, bad); bad != nil {
		e = Unsent(bad)
		e.InDoubt, e.Ticket = true, text
		return nil, e, cl.transport.config.NewError(info, e)
	}
	p := m.Policy
	p.MaxRetries = max(p.MaxRetries, policy.Default().MaxRetries) // a reason to send the call only once is none here
	c := call{Stub: cl, settling: true, retry: RetryCall(s, info, cl.overrides.Over(p))}
	c.first = message.Attempt{Target: info, Body: wire.SettleBody(&ticket), MaxReplyBytes: cl.transport.config.MaxReply}
	e = cl.transport.Settle(ctx, info, c.retry, ticket, c.exchange)
	return c.results, e, c.conclude(ctx, e, results)
}

// prepareRedo gives the call the key of its ticket, if it is a redo.
func (c *call) prepareRedo(s *scope.Scope, keyFromArgs bool) (err error) {
	if c.redo, err = RedoOf(s, c.first.Target); c.redo == nil || err != nil {
		return err
	}
	switch {
	case c.redo.Object != c.first.Object:
		return errors.New("the ticket is for an object, and this stub has none")
	case keyFromArgs && c.redo.Chosen && c.redo.Key != c.first.Key:
		return errors.New("the ticket is for another key than the one in these arguments")
	case c.redo.Fingerprint != [16]byte{} && c.redo.Fingerprint != fingerprintOf(c.first.Body, c.args):
		return errors.New("the ticket is for a call with other arguments")
	}
	c.first.Key, c.first.Chosen, c.first.Redo = c.redo.Key, c.redo.Chosen, c.redo.Redo
	return nil
}

// ticket returns the ticket of a call whose outcome is unknown. A call that can simply
// be made again has none.
func (c *call) ticket(ctx context.Context, e Ending) string {
	if c.settling || c.retry.Policy.Retryable {
		return e.Ticket
	}
	t := NewTicket(&c.first, c.redo, e)
	t.Fingerprint = fingerprintOf(c.first.Body, c.args)
	return c.transport.Issue(ctx, c.first.Target, &t)
}

// fingerprintOf returns what a server computes from a body, or else zero.
func fingerprintOf(body []byte, args any) (fingerprint [16]byte) {
	defer func() { _ = recover() }() // a caller's UnmarshalJSON may never have run before
	fingerprint, _ = codec.DecodeArgs(body, reflect.New(reflect.TypeOf(args).Elem()).Interface(), false, nil)
	return fingerprint
}
