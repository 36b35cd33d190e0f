// Package admit decides whether a request may run: it claims the key in the ledger,
// runs the method, and records the outcome.
package admit

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/ledger"
)

const (
	// ledgerTimeout bounds each call to the ledger but a transaction.
	ledgerTimeout = 10 * time.Second

	// A duplicate that waits asks the ledger again, since the first arrival may
	// be on another replica. Its pause doubles between these.
	firstPoll = 2 * time.Millisecond
	lastPoll  = 200 * time.Millisecond
)

// Config is an admitter's settings.
type Config struct {
	Lease       time.Duration
	MaxStored   int
	MaxInFlight int
	HideErrors  bool
	Logger      func() *slog.Logger
}

// An Admitter decides which arrivals run.
type Admitter struct {
	Gate
	config   Config
	ledger   ledger.Ledger
	inMemory bool // the ledger never blocks, so its calls need no timer
	pending  pendingWrites
	leases   leaseQueue
	late     lateOutcomes
}

// New returns an admitter. The ledger may be nil if no policy uses it.
func New(l ledger.Ledger, config Config) *Admitter {
	a := &Admitter{config: config, ledger: l}
	_, a.inMemory = l.(*ledger.Memory)
	a.Gate = Gate{limit: int64(config.MaxInFlight), drained: make(chan struct{})}
	a.pending.write = a.write
	return a
}

// A Request is one arrival.
type Request struct {
	Policy policy.Policy
	// Claim lacks only the owner, the lease and whether to take over.
	Claim ledger.Claim
	// Meaning, unless zero, is the same for arrivals that differ only in their encoding.
	Meaning ledger.Digest
	// Sent, if set, is a second record that the arrival must own.
	Sent     *SentKey
	Arrived  time.Time
	Deadline time.Time // zero for none
}

// Invoke runs user code, and does not panic. The transaction is nil unless the
// policy is transactional.
type Invoke func(ctx context.Context, tx *sql.Tx) Result

// A Result is what came of running user code.
type Result struct {
	Outcome    wire.Outcome // its status is zero if it cannot be replayed
	Free       bool         // give the key back, and in a transaction undo everything
	UndoWrites bool         // in a transaction, record the outcome and nothing else
	Err        error        // what the method failed with, in which the store may see a conflict
	// Late, if set, waits for an outcome that is written after user code has returned.
	Late func() wire.Outcome
}

// A Decision is what to answer.
type Decision struct {
	Ran bool
	// Committed says that the writes of a transactional method are committed.
	Committed bool
	// Problem, if set, is the answer, even after a run.
	Problem *wire.Problem
	// Replay, if set, is the stored outcome of an earlier arrival.
	Replay *wire.Outcome
	// Ledger is the time spent in the ledger.
	Ledger time.Duration
}

// AwaitOutcome repeats try for as long as it finds the request's first arrival in progress,
// unless the request has no stamp. The context ends with the caller's connection.
func (a *Admitter) AwaitOutcome(conn context.Context, r *Request, try func() Decision) Decision {
	d := try()
	for pause := firstPoll; d.Problem != nil && d.Problem.Code == wire.InProgress && !r.Claim.Stamp.IsZero(); pause = min(2*pause, lastPoll) {
		if retry.Sleep(conn, pause); conn.Err() != nil || a.Closing() || !r.Deadline.IsZero() && !time.Now().Before(r.Deadline) {
			break
		}
		next := try()
		if next.Ledger += d.Ledger; next.saysNotRun() {
			next.Problem = d.Problem // another arrival was running, so "did not run" would mislead
			return next
		}
		d = next
	}
	return d
}

// saysNotRun reports whether the request was refused for a reason that is not in its
// record, such as a ledger or an object that failed.
func (d Decision) saysNotRun() bool {
	return !d.Ran && d.Problem != nil && !d.Problem.Ran &&
		slices.Contains([]string{wire.Unavailable, wire.Overloaded, wire.Stale, wire.MethodError, wire.Panic}, d.Problem.Code)
}

// Admit calls run if the request may run. The context ends with the caller's
// connection, which a claimed call outlives.
func (a *Admitter) Admit(conn context.Context, r *Request, run Invoke) (d Decision) {
	ctx := conn
	if r.Policy.UsesLedger() {
		ctx = context.WithoutCancel(conn)
	}
	if !r.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.Deadline)
		defer cancel()
	}
	if conn.Err() != nil || ctx.Err() != nil {
		return Decision{Problem: CallerGone()}
	}
	if !r.Policy.UsesLedger() {
		run(ctx, nil)
		return Decision{Ran: true}
	}

	if d.Problem = a.noteMeaning(ctx, r); d.Problem != nil {
		return d
	}
	c := r.Claim
	c.Owner = rand.Uint64()
	if r.Policy.ReplayResult {
		c.Lease, c.TakeOver = a.config.Lease, r.Policy.Retryable
	}
	c.Age += time.Since(r.Arrived)
	var record ledger.Record
	var err error
	if r.Sent != nil {
		record, err = a.runUnderBothKeys(ctx, r, c, run, &d)
	} else {
		record, err = a.runUnderClaim(ctx, r, c, run, &d)
	}
	if err == nil {
		record, err = a.matchMeaning(ctx, r, record)
	}
	switch {
	case d.Ran || d.Problem != nil:
	case err != nil && r.Policy.Transactional && CutOff(ctx):
		d.Problem = CallerGone()
	case err != nil:
		d.Problem = a.refusal(ctx, err)
	default:
		d.Replay, d.Problem = answer(c, record)
	}
	return d
}

// answer returns what an arrival gets whose claim was not granted.
func answer(c ledger.Claim, r ledger.Record) (*wire.Outcome, *wire.Problem) {
	switch {
	case r.State == ledger.Stale:
		p := wire.NewProblem(wire.Stale, "the ledger cannot vouch for a call that was first sent at that time")
		p.Now = r.Now.UnixMicro()
		return nil, p
	case isFence(r):
		return nil, wire.FencedProblem()
	case r.Fingerprint != c.Fingerprint && r.Fingerprint != ledger.Digest{}:
		return nil, keyReused()
	case r.State == ledger.Running:
		return nil, InProgress()
	case r.State == ledger.Taken:
		return nil, Taken()
	case r.State == ledger.Abandoned:
		return nil, wire.NewProblem(wire.OutcomeUnknown, "the server that ran this call stopped before it recorded the outcome")
	case r.State != ledger.Finished:
		return nil, wire.NewProblem(wire.OutcomeUnknown, "the ledger answered "+r.State.String())
	case len(r.Outcome) == 0:
		return nil, wire.NewProblem(wire.Replayed, "a call with this key has run, and its outcome could not be stored")
	}
	outcome, err := wire.DecodeOutcome(r.Outcome)
	if err != nil {
		return nil, wire.NewProblem(wire.OutcomeUnknown, err.Error())
	}
	return &outcome, nil
}

// runUnderClaim asks for c once, and calls run if it is granted.
func (a *Admitter) runUnderClaim(ctx context.Context, r *Request, c ledger.Claim, run Invoke, d *Decision) (ledger.Record, error) {
	if r.Policy.Transactional {
		return a.transact(ctx, c, run, d)
	}
	return a.claimAndRun(ctx, c, run, d)
}

func (a *Admitter) claimAndRun(ctx context.Context, c ledger.Claim, run Invoke, d *Decision) (ledger.Record, error) {
	a.late.wait(ctx, c.ID)
	began := time.Now()
	record, err := a.claim(ctx, c)
	d.Ledger += time.Since(began)
	if err != nil || record.State != ledger.Yours {
		return record, err
	}
	if ctx.Err() != nil {
		_ = a.writeOrKeepTrying(ctx, pendingWrite{claim: c}) // nothing ran, whether or not the key is free yet
		d.Problem = CallerGone()
		return record, nil
	}

	d.Ran = true
	if c.Lease != 0 {
		lease := a.keepLease(ctx, c)
		defer lease.stop()
		ctx = lease.ctx
	}
	result := run(ctx, nil)
	if c.Lease == 0 && !result.Free {
		return record, nil
	}
	if result.Late != nil {
		a.finishLate(ctx, c, result.Late)
		return record, nil
	}
	last := pendingWrite{claim: c, finish: !result.Free}
	if last.finish {
		last.outcome = a.stored(result.Outcome)
	}
	began = time.Now()
	err = a.writeOrKeepTrying(ctx, last)
	d.Ledger += time.Since(began)
	// An outcome that is not recorded is still the truth, unless the method may run again.
	if err != nil && (result.Free || c.TakeOver) {
		d.Problem = unrecorded()
	}
	return record, nil
}

// claim asks for c, and sees to it that a claim it is unsure of gets freed.
func (a *Admitter) claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	if err := a.pending.flushBeforeClaim(ctx, c.ID); err != nil {
		return ledger.Record{}, err
	}
	record, err := a.ledger.Claim(ctx, c)
	if err == nil || errors.Is(err, ledger.ErrFull) {
		return record, err
	}
	// It may have been committed with only the reply lost. Its owner is then recognised.
	if ctx.Err() == nil {
		if record, err = a.ledger.Claim(ctx, c); err == nil {
			return record, nil
		}
	}
	a.pending.add(pendingWrite{claim: c})
	return ledger.Record{}, err
}

// stored returns what the ledger keeps of an outcome.
func (a *Admitter) stored(o wire.Outcome) []byte {
	if o.Status == 0 || len(o.Body) > a.config.MaxStored {
		return nil
	}
	return o.Encode()
}

// bounded returns the context for one call to the ledger.
func (a *Admitter) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if a.inMemory {
		return ctx, func() {}
	}
	return context.WithTimeout(context.WithoutCancel(ctx), ledgerTimeout)
}

// Close tries the writes that the ledger is still owed one last time. It follows
// [Gate.Drain].
func (a *Admitter) Close(ctx context.Context) error { return a.pending.close(ctx) }

func (a *Admitter) logFailure(ctx context.Context, err error) {
	a.config.Logger().ErrorContext(ctx, "dogen: the ledger failed", "error", err)
}

// refusal is the answer when the ledger failed before user code ran. The cause
// goes to the log only, since it may name hosts and users.
func (a *Admitter) refusal(ctx context.Context, err error) *wire.Problem {
	a.logFailure(ctx, err)
	if errors.Is(err, ledger.ErrFull) {
		return wire.NewProblem(wire.Overloaded, "the ledger has no room for this call")
	}
	return wire.NewProblem(wire.Unavailable, "the ledger cannot answer")
}

// CutOff reports whether a method's context has ended or is past its deadline. A
// connection that was given the deadline may notice it before the context does.
func CutOff(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && !time.Now().Before(deadline)
}

// CallerGone is the answer to an attempt whose caller is no longer waiting.
func CallerGone() *wire.Problem {
	return wire.NewProblem(wire.Unavailable, "the caller left, or its deadline passed, before the call could run")
}

// Taken is the answer to the duplicate of a call that stores no outcome.
func Taken() *wire.Problem {
	return wire.NewProblem(wire.Replayed, "a call with this key has already been let run")
}

// InProgress is the answer to the duplicate of a running call, if it does not wait.
func InProgress() *wire.Problem {
	return wire.NewProblem(wire.InProgress, "a call with this key is in progress")
}

func unrecorded() *wire.Problem {
	p := wire.AfterRun(wire.OutcomeUnknown, "the method ran, and the ledger did not confirm its outcome")
	p.Retry = true
	return p
}
