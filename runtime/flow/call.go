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

// stepBackoff sets the pauses between the tries of a step that has no outcome yet.
// Each try adds two records to the history, which is why the pauses grow so long.
var stepBackoff = policy.Policy{Backoff: time.Second, MaxBackoff: 5 * time.Minute}

// Call implements [scope.Orchestration]: it makes a stub's call a step.
func (b *branch) Call(ctx context.Context, c *scope.Call) error {
	name := c.Service + "." + c.Method
	if err := b.checkUse(name); err != nil {
		return err
	}
	if c.NoStep != nil || c.Misconfigured {
		b.abort(cmp.Or(c.NoStep, c.Err)) // the next deployment may mend it, so it is no outcome
	}
	s := b.nextStep(name, argsHash(c))
	if s.done == nil {
		s.key = cmp.Or(c.Key, stepKey(b.execution.history.seed, s.path))
		b.finish(s, b.sendUntilDone(ctx, s, c))
	}
	outcome := b.advancePast(s)
	if outcome.Error != nil {
		return b.errorOf(s, declaredBy(c))
	}
	b.abortIfUndecodable(s, codec.DecodeResults(outcome.Value, c.Results))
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

// sendUntilDone sends a call until it has an outcome.
func (b *branch) sendUntilDone(ctx context.Context, s *step, c *scope.Call) record {
	r := b.execution
	for tries := 0; ; tries++ {
		since := s.inDoubtSince // of earlier tries: this one has not been sent yet
		b.open(s)
		sent, wasCancelled := scope.Sent{Err: c.Err}, cancelled(ctx)
		if c.Err == nil {
			b.try(ctx, func(ctx context.Context) { sent = r.tryCall(ctx, c, s.key, since, nil) })
		}
		if sent.Err == nil {
			return record{Value: sent.Reply}
		}
		// ctx also ends when the run is halted, so it is asked first.
		gaveUp := givenUp(ctx)
		if halted := r.ctx.Err() != nil; !halted && (gaveUp || !sent.Transient) {
			return record{Error: storeError(sent.Err, declaredBy(c))}
		}
		doubt := sent.MayHaveRun || !since.IsZero()
		b.writeStep(s, record{Kind: kindPostponed, Doubt: doubt, Error: &storedError{Text: sent.Err.Error()}})
		b.exitIfHalted()
		if sent.Misconfigured {
			b.abort(sent.Err)
		}

		pause := pauseAfter(tries, sent)
		r.logger.WarnContext(ctx, "dogen: step postponed", "step", s.path, "method", s.name, "in_doubt", doubt, "pause", pause)
		b.try(ctx, func(ctx context.Context) {
			if wasCancelled { // a cancellation cuts only one pause short
				r.sleepShielded(ctx, pause)
			} else {
				retry.Sleep(ctx, pause)
			}
		})
	}
}

func pauseAfter(tries int, sent scope.Sent) time.Duration {
	half := stepBackoff.Ceiling(tries) / 2
	return max(half+retry.Jitter(half), sent.After)
}

func (r *execution) sleepShielded(ctx context.Context, d time.Duration) {
	ctx, release := r.shield(ctx)
	defer release()
	retry.Sleep(ctx, d)
}

// tryCall makes one try of a call, which a cancellation does not interrupt. After a
// cancellation it only finds out what became of the earlier tries.
func (r *execution) tryCall(ctx context.Context, c *scope.Call, key string, inDoubtSince time.Time, results []any) scope.Sent {
	shielded, release := r.shield(ctx)
	defer release()
	switch {
	case !cancelled(ctx):
	case inDoubtSince.IsZero():
		sent := c.Send(ctx, key, inDoubtSince, results) // which fails unsent
		sent.Transient = false
		return sent
	case c.Settle != nil && c.Key == "": // a settle would bar a chosen key for its other users too
		if sent, refused := c.Settle(shielded, key, inDoubtSince, results); !refused {
			return sent
		}
	}
	return c.Send(shielded, key, inDoubtSince, results)
}
