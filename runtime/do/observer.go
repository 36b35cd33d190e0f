package do

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/config"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server"
)

// An Observer watches calls without being able to change or repeat them. Each
// func may be nil. It is called as its step begins, and returns the context for
// that step and a func, which may be nil, that is called once as it ends.
type Observer struct {
	// Call sees a whole call, however many attempts it takes.
	Call func(context.Context, CallInfo) (context.Context, func(CallResult))
	// Attempt sees each attempt, within its call's context.
	Attempt func(context.Context, AttemptInfo) (context.Context, func(AttemptResult))
	// Serve sees each attempt that arrives at a server.
	Serve func(context.Context, ServeInfo) (context.Context, func(ServeResult))
	// Run sees each execution of an orchestrator's run, if the observer is given to
	// flow.WithObserver. It has no context, since a run outlives every caller.
	Run func(RunInfo) func(RunResult)
}

// RunInfo says which run of an orchestrator a process begins or continues.
type RunInfo struct {
	Orchestrator string
	ID           string
	// Started is when the run was started, in whichever process.
	Started time.Time
}

// RunResult is how one execution of a run ended.
type RunResult struct {
	// Status is "succeeded", "failed" or "stopped". It is "running" if the execution
	// was interrupted, as when its engine closes or the run is taken from it.
	Status string
}

// CallInfo says what is called. For plain HTTP the service is the host on the
// client's side and "http" on the server's, and the method is the HTTP method.
type CallInfo struct {
	Service string
	Method  string
	// Object is the object's name, and empty for a service without objects.
	Object string
}

// String returns the call's name, such as cart.Cart.Add or cart.Cart["ann"].Add.
func (c CallInfo) String() string {
	if c.Object == "" {
		return c.Service + "." + c.Method
	}
	return c.Service + "[" + strconv.Quote(c.Object) + "]." + c.Method
}

// CallResult is how a call ended.
type CallResult struct {
	Attempts int
	// Backoff is the time spent waiting between attempts.
	Backoff time.Duration
	// Code and GaveUp are as in [Error].
	Code   string
	GaveUp string
	// Err is what the caller gets: nil, the method's own error, or an [*Error].
	Err error
}

// AttemptInfo describes an attempt that is about to be sent.
type AttemptInfo struct {
	CallInfo
	// Number counts from 1.
	Number int
	// Backoff is the pause before this attempt.
	Backoff time.Duration
	// Header is sent with the attempt, so an observer can add a trace's context.
	Header http.Header
}

// AttemptResult is how an attempt ended.
type AttemptResult struct {
	// Code is that of the server's problem document, if it sent one.
	Code string
	// Replayed says that the answer was a stored outcome.
	Replayed bool
	// InDoubt says that the attempt left it open whether the method ran.
	InDoubt bool
	// Err is nil if the attempt brought results.
	Err error
}

// ServeInfo describes an attempt that has arrived. Its Method is empty if the
// service has no such method, so callers cannot invent names.
type ServeInfo struct {
	CallInfo
	// Header must not be changed.
	Header http.Header
}

// ServeResult is how a server answered an attempt.
type ServeResult struct {
	// Code is that of the problem document, and empty for results.
	Code string
	// Ran says that this attempt ran the method.
	Ran bool
	// Replayed says that the answer was a stored outcome.
	Replayed bool
	// Ledger is the time spent in the ledger.
	Ledger time.Duration
	// Status is the answer's HTTP status, or the one that stands for it in another
	// protocol. From 500 on, the server is at fault.
	Status int
}

// WithObserver adds an observer. Several are called in the order given.
func WithObserver(o Observer) Option {
	return option{
		func(c *client.Config) {
			c.OnCall = addObserver(c.OnCall, o.Call, callInfo, callResult)
			c.OnAttempt = addObserver(c.OnAttempt, o.Attempt, attemptInfo, attemptResult)
		},
		handlerOption{func(c *server.Config) { c.OnServe = addObserver(c.OnServe, o.Serve, serveInfo, serveResult) }},
	}
}

// addObserver adds begin, unless it is nil, and shows it each step in its public form.
func addObserver[I, R, Info, Result any](
	observers config.Observers[I, R], begin func(context.Context, Info) (context.Context, func(Result)), info func(I) Info, result func(R) Result,
) config.Observers[I, R] {
	if begin == nil {
		return observers
	}
	return append(observers, func(ctx context.Context, i I) (context.Context, func(R)) {
		ctx, end := begin(ctx, info(i))
		if end == nil {
			return ctx, nil
		}
		return ctx, func(r R) { end(result(r)) }
	})
}

func callInfo(t message.Target) CallInfo { return CallInfo(t) }

func callResult(e client.CallEnd) CallResult {
	return CallResult{Attempts: e.Attempts, Backoff: e.Backoff, Code: e.Code, GaveUp: string(e.Stop), Err: e.Err}
}

func attemptInfo(a client.AttemptStart) AttemptInfo {
	return AttemptInfo{CallInfo: CallInfo(a.Target), Number: a.Number, Backoff: a.Backoff, Header: a.Header}
}

func attemptResult(v client.Verdict) AttemptResult {
	return AttemptResult{Code: v.Code, Replayed: v.Replayed, InDoubt: v.Kind == retry.Doubt || v.Kind == retry.Replayed, Err: v.Err}
}

func serveInfo(a server.Arrival) ServeInfo {
	return ServeInfo{CallInfo: CallInfo(a.Target), Header: a.Header}
}

func serveResult(r server.Report) ServeResult { return ServeResult(r) }
