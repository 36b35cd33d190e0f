package flow

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/codec"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// postponement spaces the tries of a step that stays open. Each adds two records
// to the history, which is why the pauses grow so long.
var postponement = policy.Policy{Backoff: time.Second, MaxBackoff: 5 * time.Minute}

// Call implements [scope.Orchestration]: it makes a stub's call a step.
func (l *lane) Call(ctx context.Context, c *scope.Call) error {
	name := c.Service + "." + c.Method
	if err := l.enter(name); err != nil {
		return err
	}
	if c.Misconfigured {
		l.abort(c.Err) // the next deployment may mend it, so it is no outcome
	}
	s := l.take(name, argsHash(c))
	if s.done == nil {
		s.key = cmp.Or(c.Key, stepKey(l.run.history.seed, s.place))
		l.finish(s, l.settle(ctx, s, c))
	}
	outcome := l.pass(s)
	if outcome.Error != nil {
		return l.errorOf(s, declaredBy(c))
	}
	l.misfit(s, codec.DecodeResults(outcome.Value, c.Results))
	return nil
}

// argsHash covers all that makes a call the same call, besides its method.
func argsHash(c *scope.Call) string {
	fingerprint, _ := codec.Fingerprint(c.Body) // zero if the arguments could not be encoded
	return hexHash("arguments", c.Object, c.Key, string(fingerprint[:]))
}

func declaredBy(c *scope.Call) []callerr.Declaration {
	return slices.Concat(alwaysDeclared, c.Errors())
}

// settle sends a call until it has an outcome.
func (l *lane) settle(ctx context.Context, s *step, c *scope.Call) record {
	for tries := 0; ; tries++ {
		since := s.inDoubtSince // of earlier tries: this one has not been sent yet
		l.open(s)
		sent := scope.Sent{Err: c.Err}
		if c.Err == nil {
			l.try(ctx, func(ctx context.Context) { sent = c.Send(ctx, s.key, since, nil) })
		}
		if sent.Err == nil {
			return record{Value: sent.Reply}
		}
		// ctx also ends when the run is halted, so it is asked first. If it ended
		// by itself, the orchestrator has given up on the call.
		gaveUp := ctx.Err() != nil
		if halted := l.run.ctx.Err() != nil; !halted && (gaveUp || !sent.Transient) {
			return record{Error: describe(sent.Err, declaredBy(c))}
		}
		doubt := sent.MayHaveRun || !since.IsZero()
		l.note(s, record{Kind: kindPostponed, Doubt: doubt, Error: &failure{Text: sent.Err.Error()}})
		l.exitIfHalted()

		half := postponement.Ceiling(tries) / 2
		pause := max(half+retry.Jitter(half), sent.After)
		l.run.logger.WarnContext(ctx, "dogen: step postponed", "step", s.place, "method", s.name, "in_doubt", doubt, "pause", pause)
		l.try(ctx, func(ctx context.Context) { retry.Sleep(ctx, pause) })
	}
}
