package retry

import (
	"sync"
	"sync/atomic"
	"time"
)

// Shared gives all calls of one method one allowance. The zero value is ready.
type Shared struct {
	mu      sync.Mutex
	methods map[string]*Allowance
}

// Allowance returns the allowance of a method. Its window opens at first use.
func (s *Shared) Allowance(method string) *Allowance {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.methods[method]
	if a == nil {
		if s.methods == nil {
			s.methods = map[string]*Allowance{}
		}
		a = &Allowance{began: time.Now()}
		s.methods[method] = a
	}
	return a
}

// An Allowance counts the retries of one or more calls, and dates their window.
type Allowance struct {
	began time.Time
	used  atomic.Int64
}

// take spends one of limit retries, if one is left.
func (a *Allowance) take(limit int) bool {
	for {
		used := a.used.Load()
		if used >= int64(limit) {
			return false
		}
		if a.used.CompareAndSwap(used, used+1) {
			return true
		}
	}
}
