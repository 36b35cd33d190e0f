// Package scope holds all that dogen keeps in a context, such as the key and the
// caller of the call that is being served.
//
// It is one value under one key, so that a dispatcher cuts a method off from
// all of its caller's state by replacing it, even within one process.
package scope

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/callerr"
)

// Scope is not changed once it is in a context: copy it, and use [With].
type Scope struct {
	// The call being served.
	Key    string
	Caller string
	Record [16]byte
	Tx     *sql.Tx
	// Transaction is set for a transactional method, from before Tx until after it.
	Transaction *Transaction

	// What outgoing calls get.
	NextKey       string
	HasNextKey    bool          // tells an empty key, which is an error, from none
	Redo          *string       // the ticket given to do.Redo
	Shared        *retry.Shared // set by do.ShareRetries
	NoRetry       bool          // something upstream is retrying already
	Chain         string        // the objects and transactions that wait upstream
	Turn          *Turn         // set while an object is being served
	Orchestration Orchestration // set in an orchestrator
}

// Replayed reports whether the code is an orchestrator's own, and not inside a step,
// which has a key.
func (s *Scope) Replayed() bool { return s.Orchestration != nil && s.Key == "" }

// A Turn is one call's hold on an object.
type Turn struct {
	Object string // as it appears in a chain
	Over   atomic.Bool

	Name     string // the object's own
	Instance any    // nil until the object is open
	Alarms   any    // what keeps the alarms of the service, if anything does
}

// Waiting returns the chain that an outgoing call carries. A goroutine that
// outlives an object's turn holds nobody up, so its calls carry none.
func (s *Scope) Waiting() string {
	chain := s.Chain
	if s.Turn != nil {
		if s.Turn.Over.Load() {
			return ""
		}
		chain = link(chain, s.Turn.Object)
	}
	if s.Transaction != nil && s.Transaction.isOpen() {
		chain = link(chain, TransactionLink)
	}
	return chain
}

func link(chain, next string) string {
	if chain == "" {
		return next
	}
	return chain + "," + next
}

// An Orchestration is the part of an orchestrator's run that a context belongs to. Package
// do hands calls over to it, and so need not know of package flow.
type Orchestration interface {
	// Call answers a stub's call, from the run's history or by sending it.
	Call(ctx context.Context, c *Call) error
	// Request returns the key of an HTTP or gRPC request.
	Request(route string) (StepKey, error)
}

// A StepKey is the key of a call inside a step.
type StepKey struct {
	Key string
	// InDoubtSince, unless zero, is since when an earlier execution may have sent the call.
	InDoubtSince time.Time
	// NotRun, if set, is why an earlier execution found that the call had not run. The call
	// must then fail in the same way, unsent. Status is the code that gRPC gave it.
	NotRun error
	Status int
	// RecordNotRun is to be called if the call has certainly not run.
	RecordNotRun func(cause error, status int)
}

// A Call is a stub's call that is ready to be sent.
type Call struct {
	Service, Object, Method string

	Key     string // from //do:key or do.WithKey; empty if the run is to choose
	Body    []byte
	Results []any
	Errors  func() []callerr.Declaration

	// Err is the failure of a call that cannot be sent. Misconfigured says that
	// the stub is at fault, and not the arguments.
	Err           error
	Misconfigured bool
	// NoStep, if set, says why the call can be made only inside a step, and not be one.
	NoStep error

	// Send makes the attempts that the policy allows, and decodes into results.
	// Each later use makes one more attempt.
	Send func(ctx context.Context, key string, inDoubtSince time.Time, results []any) Sent
	// Settle finds out what became of earlier sends, and makes sure that they cannot run
	// later. It is nil if the method keeps no ledger. If the server will not or cannot
	// tell, refused is set.
	Settle func(ctx context.Context, key string, inDoubtSince time.Time, results []any) (sent Sent, refused bool)
}

// Sent is what came of one Send.
type Sent struct {
	Reply      []byte // the results, unless Err is set
	Err        error
	MayHaveRun bool
	Transient  bool          // Err says nothing about the call itself, and may pass
	After      time.Duration // the least pause that the server asked for
	// Misconfigured says that the sender is at fault, as [Call.Misconfigured] does of the stub.
	Misconfigured bool
}

type key struct{}

var empty Scope

// From returns the scope of ctx, which is empty if there is none.
func From(ctx context.Context) *Scope {
	if s, ok := ctx.Value(key{}).(*Scope); ok {
		return s
	}
	return &empty
}

// With returns a context whose scope is s.
func With(ctx context.Context, s Scope) context.Context {
	return &Context{ctx, s}
}

// A Context is what [With] returns. A dispatcher keeps one inside a larger value,
// which spares each call an allocation.
type Context struct {
	context.Context
	Scope Scope
}

// Value implements [context.Context].
func (c *Context) Value(k any) any {
	if k == (key{}) {
		return &c.Scope
	}
	return c.Context.Value(k)
}

// String keeps keys and callers out of a printed context.
func (c *Context) String() string { return "dogen's context" }
