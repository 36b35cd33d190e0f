package server

import (
	"cmp"
	"context"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/server/admit"
)

// ReadSettle makes r a settle, whose body is a [wire.SettleRequest]. A front end calls
// it from [Handler.Read], once r has its target. The pipeline then calls only Args,
// to learn whether the method has parameters, and Reply.
func (r *Request) ReadSettle(body []byte) *wire.Problem {
	t, err := codec.DecodeSettle(body)
	if err == nil {
		err = t.Bind(r.Service, r.Method, r.Object)
	}
	if err != nil {
		return wire.BadRequestf("%.1000s", err)
	}
	r.ticket, r.Object, r.Key, r.Chosen = &t, t.Object, t.Key, t.Chosen
	// A settler stamps a ticket that has no stamp, by what it knows of this server's clock.
	r.Stamp = cmp.Or(t.Stamp, r.Stamp, t.Sent)
	return nil
}

// settle answers a settle from the ledger. It runs no method and opens no object.
func (s *Server) settle(ctx context.Context, r *Request, arrived time.Time) admit.Decision {
	r.nameRecord()
	if p := s.checkSettler(r); p != nil {
		return admit.Decision{Problem: p}
	}
	if p := s.guard(ctx, r); p != nil {
		return admit.Decision{Problem: p}
	}
	if !s.hasLedger {
		return admit.Decision{Problem: admit.Retryable()}
	}
	a := r.admission(arrived, r.ticket.Fingerprint)
	return s.admitter.Settle(ctx, &admit.Settlement{
		Claim: a.Claim, Redo: r.ticket.Redo, Retryable: r.Policy.Retryable, Arrived: arrived, Deadline: a.Deadline,
		Estimated: r.ticket.Stamp.IsZero(),
	})
}

// checkSettler refuses a settle that would look among another caller's keys, where
// it would find nothing and say "not run". It also refuses one that a guard cannot
// judge: made-up arguments could pass where the real ones would not.
func (s *Server) checkSettler(r *Request) *wire.Problem {
	switch named := r.ticket.Caller; {
	case named == nil && s.Identify != nil:
		return wire.NewProblem(wire.Forbidden, `keys belong to a caller here, so a settle must name the caller that made the call (Ticket.ForCaller, or "caller" in the body)`)
	case named != nil && *named != "" && s.Identify == nil:
		return wire.NewProblem(wire.Forbidden, "the settle names a caller, and this server tells none apart (do.WithCaller)")
	case named != nil && *named != r.ctx.Scope.Caller:
		return wire.NewProblem(wire.Forbidden, "the settle names another caller than its credentials do")
	case s.GuardNeedsArgs && len(r.handler.Args()) > 0:
		return wire.NewProblem(wire.Forbidden, "a guard of this server expects arguments, and a settle has none; give it to do.WithSettleGuard in place of do.WithGuard")
	}
	return nil
}

// placeRedo chooses the record that a redo claims.
func (s *Server) placeRedo(ctx context.Context, r *Request, a *admit.Request) *wire.Problem {
	switch {
	case r.Redo == 0 || !r.Policy.UsesLedger():
		return nil
	case r.Redo < 0 || r.Redo > wire.MaxRedos:
		return wire.BadRequestf("a call may be redone up to %d times", wire.MaxRedos)
	case r.Stamp.IsZero():
		return wire.BadRequestf("a redo needs the %s of the call that it makes again", wire.HeaderStamp)
	}
	// Under another caller's credentials a redo would find no record, and run.
	return s.admitter.PlaceRedo(ctx, a, r.Redo, s.Identify != nil)
}
