package retry

import (
	"sync"
	"time"
)

// A Budget is a transport's token bucket. A retry spends a token. A call that
// gets through is repaid its own and earns a tenth of one, so a lossy link
// keeps its retries while an outage soon sees only first attempts. A nil Budget
// allows everything.
type Budget struct {
	size   float64
	refill time.Duration // the time that earns one token

	mu       sync.Mutex
	tokens   float64
	refilled time.Time
}

// NewBudget returns a full bucket.
func NewBudget(size int, refill time.Duration) *Budget {
	return &Budget{size: float64(size), refill: refill, tokens: float64(size), refilled: time.Now()}
}

func (b *Budget) spend() bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.tokens = min(b.size, b.tokens+float64(now.Sub(b.refilled))/float64(b.refill))
	b.refilled = now
	if b.tokens < 1 {
		return false
	}
	b.tokens--
	return true
}

func (b *Budget) earn(tokens float64) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tokens = min(b.size, b.tokens+tokens)
}
