//go:build linux

package crashtest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/do"
)

// A settlement is what a settler said of a transactional call that ended unknown.
type settlement struct {
	token string
	err   error
}

// transfer makes a transactional call, and settles it if need be. Retries would leave
// hardly a call unknown, so some callers give up at the first failure, and some hang up.
func (c *call) transfer(ctx context.Context, n int) {
	var opts []do.ClientOption
	callCtx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	switch n % 7 {
	case 0:
		opts = append(opts, do.MaxRetries(0))
	case 1:
		defer time.AfterFunc(retry.Jitter(50*time.Millisecond), hangUp).Stop()
	}
	if c.token, c.err = NewBankClient(c.route.transport, opts...).Transfer(callCtx, n); !errors.Is(c.err, do.ErrOutcomeUnknown) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	s, settler := new(settlement), NewBankSettler(c.route.transport)
	for c.settled = s; ; time.Sleep(20 * time.Millisecond) {
		s.token, s.err = settler.Transfer(ctx, do.TicketOf(c.err))
		if !errors.Is(s.err, do.ErrOutcomeUnknown) || errors.Is(s.err, do.ErrForgotten) || ctx.Err() != nil {
			return
		}
	}
}

// judgeSettlements holds each settler's answer to the rows that were committed.
func (r *rig) judgeSettlements(e evidence) {
	for n, c := range r.load.calls {
		s := c.settled
		if s == nil {
			continue
		}
		r.seen["transactional: unknown, and settled as "+call{err: s.err}.ending()]++
		var agrees bool
		switch rows := e.committed[n]; {
		case s.err == nil:
			agrees = slices.Equal(rows, []string{s.token}) || r.lossy && len(rows) == 0
		case errors.Is(s.err, do.ErrNotRun):
			agrees = len(rows) == 0
		case errors.Is(s.err, ErrDeclined):
			agrees = len(rows) == 0 && isDeclined(n)
		case errors.Is(s.err, do.ErrForgotten):
			agrees = r.lossy // the failover raised the horizons
		}
		if !agrees {
			r.t.Errorf("call %d was settled as %q, %v; committed as %v", n, s.token, s.err, e.committed[n])
		}
	}
}
