// Package inflight bounds the memory that a server's requests and replies take.
package inflight

import (
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/dogen/dogen/internal/shared/wire"
)

// uncounted is how much of each request is free. So small calls write no shared
// counter, and go on while large ones fill the budget. The limit on calls in flight
// bounds them.
const uncounted = 4 << 10

// A Budget is the bytes that one server's requests may hold between them.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int) *Budget { return &Budget{limit: int64(limit)} }

// Hold returns an empty hold on the budget.
func (b *Budget) Hold() Hold { return Hold{budget: b} }

// A Hold is one request's part of a budget. One goroutine uses it at a time.
type Hold struct {
	budget  *Budget
	size    int64
	decoded int64 // of size
	refusal *wire.Problem
}

// charge is what a hold of this size counts for. It is never more than the whole
// budget, so a request that is larger than that is served if it comes alone.
func (b *Budget) charge(size int64) int64 { return min(max(size-uncounted, 0), b.limit) }

// Grow asks for n more bytes, before they are allocated. If there is no room it
// returns the problem "overloaded", and so does every later call.
func (h *Hold) Grow(n int) *wire.Problem {
	b := h.budget
	more := b.charge(h.size+int64(n)) - b.charge(h.size)
	for h.refusal == nil {
		if used := b.used.Load(); more > b.limit-used {
			h.refusal = wire.NewProblem(wire.Overloaded, "the limit of "+strconv.FormatInt(b.limit, 10)+" bytes in flight is reached")
		} else if more == 0 || b.used.CompareAndSwap(used, used+more) {
			h.size += int64(n)
			break
		}
	}
	return h.refusal
}

// ErrRefused is the error of [Hold.Charge]. [Hold.Grow] then returns the problem.
var ErrRefused = errors.New("no room among the bytes in flight")

// Charge is [Hold.Grow] for what decoding allocates. No other limit bounds that, so
// it is refused past the whole budget, even if the request comes alone.
func (h *Hold) Charge(n int) error {
	if h.decoded += int64(n); h.decoded > h.budget.limit {
		h.refusal = wire.NewProblem(wire.Overloaded, "the decoded arguments would take more than the limit of "+
			strconv.FormatInt(h.budget.limit, 10)+" bytes in flight (do.MaxInFlightBytes)")
	}
	if h.Grow(n) != nil {
		return ErrRefused
	}
	return nil
}

// Add counts n bytes that cannot be refused, such as the reply of a method that has
// run. That may overdraw the budget, which then refuses even the smallest request.
func (h *Hold) Add(n int) { h.resize(h.size + int64(n)) }

// Release gives back all that h holds.
func (h *Hold) Release() { h.resize(0) }

func (h *Hold) resize(size int64) {
	if change := h.budget.charge(size) - h.budget.charge(h.size); change != 0 {
		h.budget.used.Add(change)
	}
	h.size = size
}
