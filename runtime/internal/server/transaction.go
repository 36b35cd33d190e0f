package server

import (
	"context"
	"strings"

	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server/admit"
)

// admitTransaction admits a transactional call, and then does the work that its
// method left for after the commit. By then the connection and the object's turn
// are free, so that work may call anything.
func (s *Server) admitTransaction(ctx context.Context, r *Request, a *admit.Request) admit.Decision {
	t := new(scope.Transaction)
	r.ctx.Scope.Transaction = t
	a.Claim.Isolation, a.Claim.Depth = r.Policy.Isolation, strings.Count(r.Chain, scope.TransactionLink)

	d := s.admit(ctx, r, a)
	if d.Problem != nil && !d.Problem.Ran && d.Problem.Released {
		r.Ran = false // a conflict undid the run
	}
	for _, work := range t.End(d.Committed) {
		s.afterCommit(ctx, r, work)
	}
	return d
}

// afterCommit logs a panic, which must not change the answer to a call that has committed.
func (s *Server) afterCommit(ctx context.Context, r *Request, work func()) {
	defer func() {
		if value := recover(); value != nil {
			s.logPanic(ctx, r.Observed, value)
		}
	}()
	work()
}
