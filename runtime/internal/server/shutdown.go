package server

import (
	"cmp"
	"context"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
)

// A server shuts down in three steps. It withdraws: it says that it is not ready, and
// serves on while load balancers notice. It drains: it ends streams, refuses new calls,
// and waits for the running ones. Then it closes its objects.

// Ready reports whether the server wants new calls.
func (s *Server) Ready() bool { return s.withdrawn.Load() == nil }

// Draining reports whether the server refuses new calls.
func (s *Server) Draining() bool { return s.admitter.Closing() }

// Withdraw makes the server not ready. It returns when that has been so for the
// shutdown delay, or when ctx ends.
func (s *Server) Withdraw(ctx context.Context) {
	s.withdrawn.CompareAndSwap(nil, new(time.Now()))
	if left := s.ShutdownDelay - time.Since(*s.withdrawn.Load()); left > 0 {
		retry.Sleep(ctx, left)
	}
}

// Shutdown takes all three steps, and makes the writes that the ledger is still owed.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Withdraw(ctx)
	s.streams.end(nil)
	if err := s.admitter.Drain(ctx); err != nil {
		return err
	}
	// The writes come first, so that an object which is slow to close leaves no key used.
	err := s.admitter.Close(ctx)
	if s.objects != nil {
		err = cmp.Or(err, s.objects.pool.CloseAll(ctx))
	}
	return err
}
