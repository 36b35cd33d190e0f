// Package retention says how long the memory, SQLite and PostgreSQL ledgers keep
// their records.
package retention

import (
	"errors"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
)

// Periods says how long after its date a record is kept.
type Periods struct {
	Random time.Duration
	Chosen time.Duration
	// LosslessFailover says that a failover does not cut those times short.
	LosslessFailover bool
}

// Default returns the periods of a ledger that was given no option.
func Default() Periods { return Periods{Random: 5 * time.Minute, Chosen: 24 * time.Hour} }

// Validate reports every period that is out of range.
func (p Periods) Validate() error {
	return errors.Join(
		policy.CheckPositive("the retention of random keys", p.Random),
		policy.CheckPositive("the retention of chosen keys", p.Chosen),
	)
}

// FirstHorizon returns the horizon of a ledger that is created now, in
// microseconds. It waits until the clock has passed it: on a coarse or fake
// clock, a call made right away would otherwise be stale.
func FirstHorizon() int64 {
	horizon := time.Now().UnixMicro()
	for time.Now().UnixMicro() == horizon {
		time.Sleep(time.Microsecond)
	}
	return horizon
}
