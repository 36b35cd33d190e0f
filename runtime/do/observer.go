package do

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"time"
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
}

// observe tells each observer that a step begins, and returns the func that
// tells them, in reverse, that it ended.
func observe[I, R any](ctx context.Context, observers []func(context.Context, I) (context.Context, func(R)), info I) (context.Context, func(R)) {
	var ends []func(R)
	for _, begin := range observers {
		var end func(R)
		if ctx, end = begin(ctx, info); end != nil {
			ends = append(ends, end)
		}
	}
	return ctx, func(result R) {
		for _, end := range slices.Backward(ends) {
			end(result)
		}
	}
}

// log writes a record of a retry or a refusal, if there is a logger for them.
// It leaves out the key and the object's name, which may come from arguments.
func (c *common) log(ctx context.Context, level slog.Level, message string, info CallInfo, attrs ...slog.Attr) {
	if c.logger != nil {
		c.logger.LogAttrs(ctx, level, message, append([]slog.Attr{slog.String("service", info.Service), slog.String("method", info.Method)}, attrs...)...)
	}
}

// errorLog returns the logger for what must not go unseen.
func (c *common) errorLog() *slog.Logger {
	if c.logger != nil {
		return c.logger
	}
	return slog.Default()
}
