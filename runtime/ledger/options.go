package ledger

import (
	"time"

	"github.com/dogen/dogen/runtime/internal/store/retention"
)

// An Option configures any of dogen's ledgers. A store of your own reads options
// with [RetentionOf].
type Option func(*retention.Periods)

// Retention sets how long records are kept: those of random keys (5 minutes by
// default), and those of chosen keys and of requests without a stamp (24
// hours). A new call with a chosen key runs again once its record is gone.
func Retention(random, chosen time.Duration) Option {
	return func(p *retention.Periods) { p.Random, p.Chosen = random, chosen }
}

// A MemoryOption configures [NewMemory]. Every [Option] is one.
type MemoryOption interface{ applyToMemory(*memoryConfig) }

type memoryConfig struct {
	periods  retention.Periods
	maxBytes int
}

func (o Option) applyToMemory(c *memoryConfig) { o(&c.periods) }

// MaxBytes bounds a memory ledger's records and outcomes. The default is 128
// MiB, which holds about 900,000 random keys that store no outcome, or 750,000
// chosen ones of one caller.
func MaxBytes(n int) MemoryOption { return maxBytes(n) }

type maxBytes int

func (n maxBytes) applyToMemory(c *memoryConfig) { c.maxBytes = int(n) }
