package do

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/bridge"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/internal/server/objects"
	"github.com/dogen/dogen/runtime/ledger"
)

// A Dispatcher serves one annotated interface, and lets no retry run a method
// twice unless its author allowed it. Generated constructors return one. It is an
// [http.Handler].
type Dispatcher struct {
	server  *server
	service *bridge.Service
	target  bridge.Target
	pool    *objects.Pool[any] // nil unless it serves objects
}

func newDispatcher(s *bridge.Service, target bridge.Target, l ledger.Ledger, opts []ServerOption) *Dispatcher {
	config := defaultServerConfig()
	for _, opt := range opts {
		opt.applyToServer(&config)
	}
	if err := errors.Join(config.err, checkServable(s, target, l)); err != nil {
		panic(fmt.Sprintf("dogen: cannot serve %s: %v", s.Name, err))
	}
	d := &Dispatcher{server: newServer(l, config, s.Errors), service: s, target: target}
	if target.Open != nil {
		d.pool = objects.NewPool(config.objects, d.closeObject)
	}
	return d
}

func checkServable(s *bridge.Service, target bridge.Target, l ledger.Ledger) error {
	if target.Impl == nil && target.Open == nil {
		return errors.New("the implementation is nil")
	}
	_, transacts := l.(ledger.Transactor)
	for _, m := range s.Methods {
		switch {
		case l == nil && m.Policy.UsesLedger():
			return fmt.Errorf("%s needs a ledger, and it is nil", m.Name)
		case m.Policy.Transactional && !transacts:
			return fmt.Errorf("%s is //do:transactional, and a %T has no transactions; use the sqlite or postgres ledger", m.Name, l)
		}
	}
	return nil
}

// Path returns the pattern to mount the dispatcher on, such as "/cart.Cart/". A
// prefix may go before it.
func (d *Dispatcher) Path() string { return "/" + d.service.Name + "/" }

// Shutdown answers new calls "unavailable", waits for the running ones, and
// closes all objects. If ctx ends first it returns its error, and the calls run
// on. Close the ledger after it.
func (d *Dispatcher) Shutdown(ctx context.Context) error {
	if err := d.server.admitter.Drain(ctx); err != nil {
		return err
	}
	if d.pool != nil {
		d.pool.CloseAll()
	}
	return d.server.admitter.Close(ctx)
}

// Serve answers one attempt. It is the far end of a [Sender]; over HTTP,
// [Dispatcher.ServeHTTP] does this. The context should end when the caller's
// connection does, which a claimed method outlives.
func (d *Dispatcher) Serve(ctx context.Context, a *Attempt) *Reply {
	return d.receive(ctx, a, nil)
}

// receive answers an attempt. Once there is room for it, read fills in the rest
// of a, so that a call which is refused takes no memory.
func (d *Dispatcher) receive(ctx context.Context, a *Attempt, read func() *wire.Problem) *Reply {
	r := run{Dispatcher: d, attempt: a, arrived: time.Now()}
	info := CallInfo{Service: d.service.Name, Object: a.Object}
	if a.Service == d.service.Name {
		if r.method = d.service.Methods[a.Method]; r.method != nil {
			info.Method = r.method.Name
		}
	}
	ctx, done := d.server.observeServe(ctx, info, a.Header)
	result := ServeResult{Code: wire.Panic, Ran: true} // stands if user code ends the goroutine
	defer func() { done(result) }()

	decision := r.decide(ctx, read)
	reply := &r.reply
	switch {
	case decision.Problem != nil:
		reply = problemReply(decision.Problem)
	case decision.Replay != nil:
		reply = replay(decision.Replay)
	}
	result = ServeResult{Code: reply.code, Ran: r.ran, Replayed: reply.Replayed, Ledger: decision.Ledger}
	return reply
}

func replay(o *wire.Outcome) *Reply {
	reply := &Reply{Status: o.Status, Body: o.Body, Replayed: true}
	if o.Status != http.StatusOK {
		if p, err := wire.DecodeProblem(o.Body); err == nil {
			reply.code = p.Code
		}
	}
	return reply
}

// decide takes an attempt through its steps in order: limits, who is calling,
// decode, may they, and then claim, run and record.
func (r *run) decide(ctx context.Context, read func() *wire.Problem) (d admit.Decision) {
	s, a := r.server, r.attempt
	if d.Problem = s.admitter.Enter(); d.Problem != nil {
		return d
	}
	defer s.admitter.Leave()
	if read != nil {
		if d.Problem = read(); d.Problem != nil {
			return d
		}
	}
	if d.Problem = r.checkTarget(); d.Problem != nil {
		return d
	}

	// From here on user code runs, and none of the caller's own scope may reach it.
	r.ctx.Scope = scope.Scope{NoRetry: a.NoRetry, Chain: a.Chain}
	if s.identify != nil {
		if r.ctx.Scope.Caller, d.Problem = s.caller(scope.With(ctx, r.ctx.Scope), a); d.Problem != nil {
			return d
		}
	}
	request, p := r.decode(ctx)
	if p != nil {
		return admit.Decision{Problem: p}
	}
	if s.guard != nil {
		d.Problem = s.protect(ctx, a.CallInfo, wire.Forbidden, func() error {
			return s.guard(scope.With(ctx, r.ctx.Scope), Request{CallInfo: a.CallInfo, Caller: r.ctx.Scope.Caller, Args: codec.ArgsByName(r.args)})
		})
		if d.Problem != nil {
			return d
		}
	}
	if r.pool != nil {
		return r.admitToObject(ctx, &request)
	}
	r.impl = r.target.Impl
	return s.admitter.Admit(ctx, &request, r.invoke)
}

func (r *run) checkTarget() *wire.Problem {
	a := r.attempt
	switch {
	case r.method == nil:
		return wire.NewProblem(wire.Unimplemented, fmt.Sprintf("%s does not serve %.200q", r.service.Name, a.Service+"/"+a.Method))
	case len(a.Body) > r.server.maxRequest:
		return r.server.requestTooLarge()
	case len(a.Chain) > maxChain:
		return badRequest("too many objects are waiting on this call")
	case r.pool == nil && a.Object != "":
		return badRequest("%s is served here without objects, and the request names one", r.service.Name)
	case r.pool != nil:
		if err := wire.CheckName("object's name", a.Object); err != nil {
			return badRequest("%v", err)
		}
	}
	return nil
}

// decode reads the arguments, settles the key, and names the record.
func (r *run) decode(ctx context.Context) (_ admit.Request, p *wire.Problem) {
	a, m := *r.attempt, r.method
	var fingerprint ledger.Digest
	var err error
	// A type's own UnmarshalJSON is user code.
	p = r.server.protect(ctx, a.CallInfo, wire.BadRequest, func() error {
		r.args = m.NewArgs()
		if fingerprint, err = codec.DecodeArgs(a.Body, r.args); err == nil && m.Key != "" {
			a.Key, err = codec.KeyAt(r.args, m.Key)
			a.Chosen = true
		}
		return nil
	})
	switch {
	case p != nil:
		return admit.Request{}, p
	case err != nil:
		return admit.Request{}, badRequest("%.1000s", r.server.textOf(err))
	case a.Key == "" && !m.Policy.UsesLedger():
		a.Key = randomKey() // or all such calls would derive the same keys
	}
	if p = checkKey(a.Key); p != nil {
		return admit.Request{}, p
	}
	r.ctx.Scope.Key, r.ctx.Scope.Record = a.Key, wire.RecordID(r.ctx.Scope.Caller, a.Service, a.Object, a.Method, a.Key)
	return admission(&a, r.arrived, m.Policy, r.ctx.Scope.Record, fingerprint), nil
}
