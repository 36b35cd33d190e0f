package flow

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// Now returns when the last step ended, or before any when the run began, in UTC.
// It never goes back, and it is the same on every execution. It is not a step.
// Inside a [Step] it is the clock's time.
func Now(ctx context.Context) time.Time {
	b := branchOf(ctx)
	if b == nil || b.checkUse("flow.Now") != nil {
		return time.Now().UTC()
	}
	return b.now
}

// NewID returns a random UUID, which is the same on every execution. It is not a
// step: it goes by how many ids were made since the last one.
func NewID(ctx context.Context) string {
	switch r := scope.From(ctx).Orchestration.(type) {
	case *branch:
		if r.checkUse("flow.NewID") == nil {
			r.idCount++
			return idBefore(stepKey(r.execution.history.seed, r.nextPath()), r.idCount)
		}
	case *stepScope:
		return idWithin(r.key, r.count("flow.NewID"))
	}
	var random [16]byte
	rand.Read(random[:])
	return uuidOf(random)
}

// Sleep pauses until d after [Now], however often the process restarts meanwhile.
// A sleep that has begun keeps its time, even if the code changes d. It fails only
// if a deadline or a cancellation ends ctx first.
func Sleep(ctx context.Context, d time.Duration) error {
	b := branchOf(ctx)
	if b == nil {
		return sleepUntil(ctx, time.Now().Add(d))
	}
	if err := b.checkUse("flow.Sleep"); err != nil {
		return err
	}
	s := b.nextStep("flow.Sleep", "")
	if s.began.IsZero() {
		s.wake = b.now.Add(d)
		b.open(s)
	}
	if s.done == nil {
		ctx, cancel := withCancelFrom(ctx, b.execution.ctx)
		defer cancel()
		err := context.Canceled
		if b.awaitTurn(earlier(ctx, s.wake)); !cancelled(ctx) {
			err = sleepUntil(ctx, s.wake)
		}
		b.exitIfHalted()
		b.finish(s, record{Error: storeError(err, alwaysDeclared)})
	}
	return b.advancePast(s).Error.restore(alwaysDeclared)
}

// earlier returns ctx's deadline if that is before limit, or if limit is zero, and otherwise limit.
func earlier(ctx context.Context, limit time.Time) time.Time {
	if deadline, ok := ctx.Deadline(); ok && (limit.IsZero() || deadline.Before(limit)) {
		return deadline
	}
	return limit
}

func sleepUntil(ctx context.Context, wake time.Time) error {
	// After a long outage both times have passed, and the earlier one counts.
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(wake) {
		<-ctx.Done()
		return ctx.Err()
	}
	for time.Now().Before(wake) {
		if err := ctx.Err(); err != nil {
			return err
		}
		// A timer stands still while its machine is suspended, so look at the clock now and then.
		retry.Sleep(ctx, min(time.Until(wake), time.Minute))
	}
	return nil
}

// Changed lets new code continue old runs. It reports false in a run that got past
// this point before the call was added, and true in any other:
//
//	if flow.Changed(ctx, "fraud-check") {
//		// the new steps
//	} else {
//		// the old ones
//	}
//
// Later calls with the same name give the same answer, in later branches of [All]
// too. Once no unfinished run has the old steps, remove them and the call.
func Changed(ctx context.Context, name string) bool {
	b := branchOf(ctx)
	if b == nil || b.checkUse("flow.Changed") != nil {
		return true
	}
	changed, known := b.changes[name]
	if known {
		return changed
	}
	c := change{b.nextPath(), storable(name)}
	if changed = b.execution.history.changes[c]; !changed && !b.inHistory() {
		b.write(record{Kind: kindChanged, Step: c.path, Name: c.name})
		changed = true
	}
	b.changes[name] = changed
	return changed
}
