// Package server takes every arriving attempt through the same steps, whatever
// protocol brought it: limits, who is calling, decode, guard, claim, run, record.
//
// A front end, such as package dispatch or package middleware, fills in a
// [Request], implements [Handler] for its protocol, and calls [Server.Serve].
package server

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/inflight"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/ledger"
)

// A Server is the pipeline of one dispatcher or one middleware.
type Server struct {
	Config
	labels       labelCache
	hasLedger    bool
	memory       *inflight.Budget
	withdrawn    atomic.Pointer[time.Time] // when it stopped being ready
	admitter     *admit.Admitter
	declarations func() []callerr.Declaration
	objects      *objectHost // nil unless it serves objects
	streams      openStreams
}

// New returns a server. The ledger may be nil if no call is claimed, and
// declarations if no error is declared.
func New(l ledger.Ledger, config Config, declarations func() []callerr.Declaration) *Server {
	s := &Server{Config: config, hasLedger: l != nil, declarations: declarations, memory: inflight.NewBudget(config.MaxInFlightBytes)}
	s.admitter = admit.New(l, admit.Config{HideErrors: s.HideErrors, Lease: s.Lease, MaxStored: s.MaxStored, MaxInFlight: s.MaxInFlight, Logger: s.ErrorLog})
	return s
}

// Hold returns the hold that a request needs. Its front end releases it.
func (s *Server) Hold() inflight.Hold { return s.memory.Hold() }

// ProblemOf returns the problem document for an error from user code.
func (s *Server) ProblemOf(code string, err error) *wire.Problem {
	var declarations []callerr.Declaration
	if s.declarations != nil {
		declarations = s.declarations()
	}
	return callerr.ToProblem(code, err, declarations, s.HideErrors)
}

// protect runs user code that comes before the method. It turns an error into a
// problem with the given code, and a panic into one that says that nothing ran.
func (s *Server) protect(ctx context.Context, t message.Target, code string, fn func() error) (p *wire.Problem) {
	defer func() {
		if value := recover(); value != nil {
			s.logPanic(ctx, t, value)
			p = wire.NewProblem(wire.Panic, "the server panicked before the method ran")
		}
	}()
	if err := fn(); err != nil {
		return s.ProblemOf(code, err)
	}
	return nil
}

func (s *Server) logPanic(ctx context.Context, t message.Target, value any) {
	s.ErrorLog().ErrorContext(ctx, "dogen: panic", "service", t.Service, "method", t.Method, "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
}

// MethodPanicked is the answer to a call whose method panicked.
func MethodPanicked() *wire.Problem {
	return wire.AfterRun(wire.Panic, "the method panicked; the server's log has the details")
}
