// Package retry is the one retry loop. Stubs and the RoundTripper both use it.
//
// The loop keeps two things for a call. Doubt begins with the first attempt that
// may have run, and lasts. The stamp says when the call was first sent, and
// freezes when doubt begins. For example:
//
//	attempt  stamp  answer          then
//	1        10:00  no connection   nothing ran, so stamp afresh
//	2        10:01  the link broke  in doubt: the stamp stays
//	3        10:01  stale           the server started at 10:02 and cannot know
//	                                whether 2 ran, so the outcome is unknown
package retry

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
)

// A Link is what the calls of one transport share.
type Link struct {
	Budget *Budget
	skew   atomic.Int64 // the server's clock less ours
}

// Now returns the time by the server's clock, as far as the link has learnt it.
func (l *Link) Now() time.Time { return l.Correct(time.Now()) }

// Correct returns a time of our clock as the server's would have it.
func (l *Link) Correct(t time.Time) time.Time { return t.Round(0).Add(time.Duration(l.skew.Load())) }

// A Call is what the loop needs to know of a call.
type Call struct {
	Policy  policy.Policy
	Shared  *Allowance // nil unless the call shares its retries
	NoRetry bool       // something upstream is retrying already

	// InDoubtSince, if set, resumes a call that an earlier loop may have sent
	// at that time or later.
	InDoubtSince time.Time
}

// A Try is what the loop tells one attempt.
type Try struct {
	Number  int // from 1
	Stamp   time.Time
	Age     time.Duration
	NoRetry bool          // the method must not retry its own calls
	Backoff time.Duration // the pause before this attempt
}

// A Verdict is what came of one attempt.
type Verdict struct {
	Kind Kind
	// Retry says that the reason may pass.
	Retry bool
	// Entered says that user code ran and gave its key back.
	Entered bool
	// After is the least pause that the server asked for.
	After time.Duration
	// Now is the server's clock, with Stale.
	Now time.Time
	// Err is the cause, unless Kind is Answered.
	Err error
}

// Kind says whether an attempt ran.
type Kind int

// The kinds of verdict.
const (
	Doubt    Kind = iota // it may have run
	NotRun               // it certainly did not
	Stale                // it did not, and the ledger cannot speak for earlier ones
	Replayed             // the ledger has seen the key, and has no outcome to give
	Answered             // it has the method's outcome
)

// A Stop is the reason that a failure that might pass was not retried.
type Stop string

// The reasons to stop. Their text is shown to users, and is a metric label.
const (
	NoRetriesLeft Stop = "retries"
	WindowClosed  Stop = "timeout"
	BudgetSpent   Stop = "budget"
	Upstream      Stop = "upstream"
	UploadSpent   Stop = "upload" // the caller of the loop sets this one
)

// A Result is how a call ended.
type Result struct {
	Answered bool
	InDoubt  bool // some attempt may have run without answering
	Attempts int
	Backoff  time.Duration // the time spent in pauses
	Stop     Stop
	First    error // the cause of the first failed attempt
	Last     error // the cause of the last, or the context's error

	// Stamp is that of the last attempt, and so of all that are in doubt. FirstSent
	// is the same moment by our own clock.
	Stamp, FirstSent time.Time
}

// Do makes attempts until one is answered or the call must give up.
func (l *Link) Do(ctx context.Context, c Call, attempt func(Try) Verdict) Result {
	now := time.Now()
	own := Allowance{began: now}
	allowance := &own
	if c.Shared != nil {
		allowance = c.Shared
	}
	var (
		r         Result
		try       = Try{NoRetry: c.NoRetry}
		retries   int
		restamped bool
	)
	if !c.InDoubtSince.IsZero() {
		r.InDoubt, r.FirstSent, try.Stamp = true, c.InDoubtSince, l.Correct(c.InDoubtSince)
	}
	for ; ; now = time.Now() {
		if err := ctx.Err(); err != nil {
			r.Last = err
			return r
		}
		if !r.InDoubt {
			r.FirstSent, try.Stamp = now, l.Correct(now)
		}
		r.Attempts, r.Stamp = r.Attempts+1, try.Stamp
		try.Number, try.Age = r.Attempts, max(0, now.Sub(r.FirstSent))

		v := attempt(try)
		if v.Kind == Answered || v.Kind == Replayed {
			l.Budget.earn(float64(retries) + 0.1)
		}
		if v.Kind == Answered {
			r.Answered = true
			return r
		}
		if r.Last = v.Err; r.First == nil {
			r.First = v.Err
		}
		r.InDoubt = r.InDoubt || v.Kind == Doubt || v.Kind == Replayed
		if v.Entered || r.InDoubt && (!c.Policy.UsesLedger() || c.Policy.Transactional) {
			try.NoRetry = true
		}
		if v.Kind == Stale {
			if !v.Now.IsZero() {
				l.skew.Store(int64(time.Until(v.Now)))
			}
			if r.InDoubt {
				return r
			}
			if v.Retry && !restamped && time.Since(own.began) <= c.Policy.Timeout {
				restamped, try.Backoff = true, 0
				continue
			}
		}
		if !v.Retry {
			return r
		}
		if ctx.Err() != nil {
			continue
		}
		if try.Backoff, r.Stop = l.permit(c, allowance, retries, v.After); r.Stop != "" {
			return r
		}
		retries++
		r.Backoff += Sleep(ctx, try.Backoff)
	}
}

// permit pays for one more retry and returns the pause before it, or says why
// there is none.
func (l *Link) permit(c Call, a *Allowance, retries int, after time.Duration) (time.Duration, Stop) {
	pause := max(Jitter(c.Policy.Ceiling(retries)), after)
	switch {
	case retries >= c.Policy.MaxRetries:
		return 0, NoRetriesLeft
	case c.NoRetry:
		return 0, Upstream
	case pause > c.Policy.Timeout-time.Since(a.began):
		return 0, WindowClosed
	case !a.take(c.Policy.MaxRetries):
		return 0, NoRetriesLeft
	case !l.Budget.spend():
		return 0, BudgetSpent
	}
	return pause, ""
}

// Jitter returns a duration from 0 to ceiling. It draws on crypto/rand because
// that is the source that a test can seed (testing/cryptotest).
func Jitter(ceiling time.Duration) time.Duration {
	var b [8]byte
	rand.Read(b[:])
	return time.Duration(binary.LittleEndian.Uint64(b[:]) % (uint64(ceiling) + 1))
}

// Sleep pauses for d or until ctx ends, and returns how long that was.
func Sleep(ctx context.Context, d time.Duration) time.Duration {
	began := time.Now()
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return time.Since(began)
}
