package explain

import (
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
)

// WorstCase bounds one call. Each figure can be reached.
type WorstCase struct {
	Sends int `json:"sends"`
	// Restamps is the free attempt after a refusal as stale, which Sends leaves out.
	Restamps int `json:"restamps"`
	// Backoff is how long the call takes if every attempt fails at once, and no
	// server asks for a pause.
	Backoff Seconds `json:"backoff"`
	// LastRetry is how late a retry can start. Slow attempts and Retry-After can
	// use up the whole window, however short the backoff is.
	LastRetry Seconds `json:"lastRetry"`
	Total     Seconds `json:"total"`
}

func worstCase(p policy.Policy) WorstCase {
	w := WorstCase{Sends: 1 + p.MaxRetries, Total: Never}
	if p.UsesLedger() {
		w.Restamps = 1
	}
	for retry := range p.MaxRetries {
		w.LastRetry = Seconds(p.Timeout)
		w.Backoff = min(w.Backoff+Seconds(min(p.Ceiling(retry), p.Timeout)), w.LastRetry)
	}
	if p.AttemptTimeout > 0 && p.AttemptTimeout < math.MaxInt64-p.Timeout {
		// With no retries the last attempt is the free one, which is in the window too.
		lastStart := max(w.LastRetry, Seconds(w.Restamps)*Seconds(min(p.AttemptTimeout, p.Timeout)))
		w.Total = lastStart + Seconds(p.AttemptTimeout)
	}
	return w
}

// Seconds is a duration that is written in seconds.
type Seconds time.Duration

// Never is a time that has no limit.
const Never Seconds = -1

func (s Seconds) String() string {
	if s == Never {
		return "none"
	}
	return strconv.FormatFloat(s.number(), 'f', -1, 64) + "s"
}

// MarshalJSON writes a number, or null for [Never].
func (s Seconds) MarshalJSON() ([]byte, error) {
	if s == Never {
		return []byte("null"), nil
	}
	return json.Marshal(s.number())
}

// number divides once. [time.Duration.Seconds] rounds twice, and so gives 1.118s
// as 1.1179999999999999.
func (s Seconds) number() float64 { return float64(s) / float64(time.Second) }
