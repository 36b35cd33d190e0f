package explain

import (
	"errors"
	"math/rand/v2"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/testkit/fakeclock"
)

// played is what a call really took.
type played struct {
	sends            int
	lastRetry, total time.Duration
}

// play runs the real loop against a server, which says how long each attempt
// takes and how it fails.
func play(t *testing.T, p policy.Policy, server func(number int) (time.Duration, retry.Verdict)) (got played) {
	began, restamp := time.Now(), false
	got.sends = new(retry.Link).Do(t.Context(), retry.Call{Policy: p}, func(try retry.Try) retry.Verdict {
		if try.Number > 1 && !restamp {
			got.lastRetry = time.Since(began)
		}
		takes, v := server(try.Number)
		time.Sleep(takes)
		v.Retry, v.Err, restamp = true, errors.New("failed"), v.Kind == retry.Stale
		return v
	}).Attempts
	got.total = time.Since(began)
	return got
}

func TestTheWorstCaseIsTrueToTheLoop(t *testing.T) {
	const ms = time.Millisecond
	for name, p := range map[string]policy.Policy{
		"default":      policy.Default(),
		"no retries":   {Timeout: time.Second, Backoff: ms, MaxBackoff: ms, AttemptTimeout: 300 * ms},
		"short window": {MaxRetries: 3, Timeout: 500 * ms, Backoff: 400 * ms, MaxBackoff: time.Second, AttemptTimeout: 2 * time.Second},
		"retryable":    {MaxRetries: 2, Timeout: time.Minute, Backoff: 100 * ms, MaxBackoff: 150 * ms, AttemptTimeout: time.Second, Retryable: true},
	} {
		t.Run(name, func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, 1)
			fakeclock.Test(t, func(t *testing.T) { checkWorstCase(t, p) })
		})
	}
}

func checkWorstCase(t *testing.T, p policy.Policy) {
	w := worstCase(p)
	stale := retry.Verdict{Kind: retry.NotRun}
	if p.UsesLedger() { // only a ledger refuses as stale
		stale.Kind = retry.Stale
	}
	random := rand.New(rand.NewPCG(1, 2))
	var backoff time.Duration
	sends := 0
	for range 3000 {
		quick := play(t, p, func(int) (time.Duration, retry.Verdict) { return 0, stale })
		backoff, sends = max(backoff, quick.total), max(sends, quick.sends)

		got := play(t, p, func(int) (time.Duration, retry.Verdict) {
			v := []retry.Verdict{stale, {Kind: retry.NotRun, After: time.Duration(random.Int64N(int64(p.Timeout)))}, {Kind: retry.Doubt}}[random.IntN(3)]
			return time.Duration(random.Int64N(int64(p.AttemptTimeout) + 1)), v
		})
		if got.sends > w.Sends+w.Restamps || Seconds(got.lastRetry) > w.LastRetry || w.Total != Never && Seconds(got.total) > w.Total {
			t.Fatalf("a call took %+v, beyond %+v", got, w)
		}
	}
	if sends != w.Sends+w.Restamps || Seconds(backoff) > w.Backoff || Seconds(backoff) < w.Backoff*85/100 {
		t.Errorf("quick failures took up to %d sends and %v, which is not the bound of %+v", sends, backoff, w)
	}

	// The longest call is told to wait until its window closes, and then is slow.
	longest := play(t, p, func(number int) (time.Duration, retry.Verdict) {
		if number == 1 && p.MaxRetries > 0 {
			return 0, retry.Verdict{Kind: retry.NotRun, After: p.Timeout}
		}
		return p.AttemptTimeout, stale
	})
	if Seconds(longest.lastRetry) != w.LastRetry || (w.Total == Never) != (p.AttemptTimeout == 0) || w.Total != Never && Seconds(longest.total) != w.Total {
		t.Errorf("the longest call took %+v, want %+v", longest, w)
	}
}
