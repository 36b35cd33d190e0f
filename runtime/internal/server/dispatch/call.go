package dispatch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/inflight"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/internal/service"
	"github.com/dogen/dogen/runtime/ledger"
)

// A call is the [server.Handler] of one attempt at a method.
type call struct {
	server.Request
	dispatcher *Dispatcher
	method     *service.Method                // nil if the service has no such method
	readBody   func() ([]byte, *wire.Problem) // nil if the attempt has its body already
	uncounted  int                            // the bytes of such a body that Memory does not hold yet
	read       bool
	settling   bool
	args       any
	reply      message.Reply
}

func (d *Dispatcher) newCall(a message.Attempt) *call {
	c := &call{dispatcher: d}
	c.Memory = d.server.Hold()
	c.Attempt, c.Instance, c.Observed = a, d.impl.Value, message.Target{Service: d.service.Name, Object: a.Object}
	if a.Service == d.service.Name {
		name, settling := strings.CutSuffix(a.Method, wire.SettleSuffix)
		if c.method = d.service.Methods[name]; c.method != nil {
			c.Method, c.Observed.Method, c.Policy, c.settling = c.method.Name, c.method.Name, c.method.Policy, settling
			if settling {
				c.Observed.Method += wire.SettleSuffix
			}
		}
	}
	return c
}

func (c *call) Read() (p *wire.Problem) {
	if c.readBody != nil {
		c.Body, p = c.readBody()
	} else {
		p = c.Memory.Grow(c.uncounted)
	}
	if p != nil {
		return p
	}
	c.read = true
	s := c.dispatcher.server
	switch {
	case c.method == nil:
		return wire.NewProblem(wire.Unimplemented, fmt.Sprintf("%s does not serve %.200q", c.Observed.Service, c.Service+"/"+c.Method))
	case len(c.Body) > s.MaxRequest:
		return wire.RequestTooLarge(int64(s.MaxRequest))
	case c.settling:
		c.args = c.method.NewArgs()
		if p := c.ReadSettle(c.Body); p != nil {
			return p
		}
	case c.method.Streams():
		return wire.NewProblem(wire.Unimplemented, fmt.Sprintf("%s has a stream here, and is served at %[1]s%s", c.Method, wire.StreamSuffix))
	}
	return s.CheckObject(&c.Request)
}

func (c *call) Decode() (ledger.Digest, *wire.Problem) {
	c.args = c.method.NewArgs()
	fingerprint, err := codec.DecodeArgs(c.Body, c.args, c.Policy.RejectUnknown, &c.Memory)
	c.Body = nil // the arguments take its place in Memory
	if errors.Is(err, inflight.ErrRefused) {
		return fingerprint, c.Memory.Grow(0)
	}
	if err == nil && c.method.Key != "" {
		c.OwnKey, err = codec.KeyAt(c.args, c.method.Key)
	}
	if err == nil {
		return fingerprint, nil
	}
	code := wire.BadRequest
	if c.Policy.RejectUnknown && codec.IsUnknownMember(err) {
		code = wire.Unimplemented // a newer replica may know the member
	}
	return fingerprint, wire.NewProblem(code, fmt.Sprintf("%.1000s", callerr.Text(err, c.dispatcher.server.HideErrors)))
}

func (c *call) Args() map[string]any { return codec.ArgsByName(c.args) }

func (c *call) Invoke(ctx context.Context) admit.Result {
	s := c.dispatcher.server
	results, err := c.method.Invoke(ctx, c.Instance, c.args)
	if err != nil {
		return c.MethodFailed(ctx, err, s.ProblemOf(wire.MethodError, err))
	}
	body, err := codec.EncodeResults(results)
	if err == nil && len(body) > s.MaxReply {
		err = fmt.Errorf("it takes %d bytes; the limit is %d (do.MaxReplyBytes)", len(body), s.MaxReply)
	}
	if err != nil {
		p := wire.AfterRun(wire.OutcomeUnknown, "the method ran, and its reply cannot be sent: "+callerr.Text(err, s.HideErrors))
		return c.Failure(p, c.Policy.Transactional)
	}
	c.reply = message.Reply{Status: http.StatusOK, Body: body}
	return admit.Result{Outcome: wire.Outcome{Status: http.StatusOK, Body: body}}
}

func (c *call) Fail(p *wire.Problem) wire.Outcome {
	c.reply = message.ProblemReply(p)
	return wire.Outcome{Status: p.Status, Body: c.reply.Body}
}

func (c *call) Reply(d admit.Decision) (status int, code string) {
	switch {
	case d.Problem != nil:
		c.reply = message.ProblemReply(d.Problem)
	case d.Replay != nil:
		c.reply = message.Reply{Status: d.Replay.Status, Body: d.Replay.Body, Replayed: true}
		if c.reply.Status != http.StatusOK {
			if p, err := wire.DecodeProblem(c.reply.Body); err == nil {
				c.reply.Code = p.Code
			}
		}
	}
	c.Memory.Add(len(c.reply.Body))
	return c.reply.Status, c.reply.Code
}
