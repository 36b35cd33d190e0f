package do

import (
	"context"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/middleware"
)

// A ServerOption configures a [Dispatcher]. The constructor panics if one is out
// of range.
type ServerOption interface{ server.Option }

// A HandlerOption configures a [Dispatcher] or a [Middleware].
type HandlerOption interface {
	ServerOption
	MiddlewareOption
}

type handlerOption struct{ server.OptionFunc }

func (o handlerOption) applyToMiddleware(c *middleware.Config) { o.OptionFunc(&c.Config) }

// WithCaller sets how the server learns who is calling. Each caller has keys of
// its own and never sees another's outcome; without this option all callers
// share them. Return a stable identity such as an account's id, never the token,
// which may change between attempts. An error refuses the call as
// unauthenticated. Methods read the identity with [Caller].
func WithCaller(identify func(ctx context.Context, h http.Header) (string, error)) HandlerOption {
	return handlerOption{func(c *server.Config) { c.Identify = identify }}
}

// A Request is a call as a guard sees it.
type Request struct {
	CallInfo
	// Caller is the identity that [WithCaller] found.
	Caller string
	// Args has each decoded argument under its parameter's name.
	Args map[string]any
	// Settling says that the caller is settling a call to the method, and Args is
	// then nil. See [WithSettleGuard].
	Settling bool
}

// WithGuard adds a check on every attempt before it is claimed, replays too, so
// a caller who has lost access gets no stored outcome. An error refuses the call
// as forbidden. Several guards must all agree.
//
// A settle has no arguments for the guard to judge, so a server with such a guard
// refuses to settle a method that has parameters. Use [WithSettleGuard] to allow it.
func WithGuard(guard func(ctx context.Context, r Request) error) ServerOption {
	return addGuard(guard, true)
}

// WithSettleGuard is [WithGuard] for a guard that judges settles as well as calls.
// For a settle, [Request.Settling] is set and Args is nil. A settle that passes may
// read the call's stored outcome, or fence its key.
func WithSettleGuard(guard func(ctx context.Context, r Request) error) ServerOption {
	return addGuard(guard, false)
}

func addGuard(guard func(context.Context, Request) error, needsArgs bool) ServerOption {
	return server.OptionFunc(func(c *server.Config) {
		if guard != nil {
			c.GuardNeedsArgs = c.GuardNeedsArgs || needsArgs
			c.Guards = append(c.Guards, func(ctx context.Context, t message.Target, caller string, args map[string]any) error {
				return guard(ctx, Request{CallInfo: CallInfo(t), Caller: caller, Args: args, Settling: args == nil})
			})
		}
	})
}

// LabelKeys stores each call's caller, object and key in the ledger until the call
// has finished, so that dogenctl can show whose call was abandoned. By default the
// ledger has the service and the method, and only a hash of the rest.
func LabelKeys() HandlerOption {
	return handlerOption{func(c *server.Config) { c.LabelKeys = true }}
}

// HideErrors keeps the text of errors from callers, except that of declared
// errors themselves. By default all of an error's text travels.
func HideErrors() HandlerOption {
	return handlerOption{func(c *server.Config) { c.HideErrors = true }}
}

// MaxStoredBytes bounds a stored outcome. The default is 1 MiB. A larger one is
// delivered, and its replay gets [ErrReplayed].
func MaxStoredBytes(n int) HandlerOption {
	return handlerOption{func(c *server.Config) {
		c.MaxStored = n
		c.Check(policy.CheckPositive("do.MaxStoredBytes", n))
	}}
}

// MaxInFlight bounds the calls that are being served. The default is 10,000.
// More are refused with [ErrOverloaded].
func MaxInFlight(n int) HandlerOption {
	return handlerOption{func(c *server.Config) {
		c.MaxInFlight = n
		c.Check(policy.CheckPositive("do.MaxInFlight", n))
	}}
}

// MaxInFlightBytes bounds the bytes of the requests that are being served, and of the
// replies that are being sent. The default is 256 MiB. A call that does not fit is
// refused with [ErrOverloaded] before its body is read. The first 4 KiB of each call
// are not counted, and a call that is larger than n is served if it comes alone.
func MaxInFlightBytes(n int) HandlerOption {
	return handlerOption{func(c *server.Config) {
		c.MaxInFlightBytes = n
		c.Check(policy.CheckPositive("do.MaxInFlightBytes", n))
	}}
}

// Lease sets how long after a server dies the duplicates of its replay=result
// calls keep waiting for them. The default is 15s. A live server renews the
// lease three times in that span, however long the method takes.
func Lease(d time.Duration) HandlerOption {
	return handlerOption{func(c *server.Config) {
		c.Lease = d
		c.Check(policy.CheckPositive("do.Lease, in whole milliseconds,", d.Truncate(time.Millisecond)))
	}}
}

// OpenObjects bounds how many objects are open (10,000 by default), and sets how
// long an unused one stays so (1 minute). At the bound the one that has been
// idle longest is closed, and if none is idle the call gets [ErrOverloaded].
func OpenObjects(n int, idle time.Duration) ServerOption {
	return server.OptionFunc(func(c *server.Config) {
		c.Objects.Open, c.Objects.Idle = n, idle
		c.Check(policy.CheckPositive("the number of do.OpenObjects", n), policy.CheckPositive("the idle time of do.OpenObjects", idle))
	})
}

// ObjectMaxAge bounds how stale an object can be: a call that finds it open for d
// or longer opens it afresh, so that it sees what other replicas have written.
// The default is 5s for a service with a //do:transactional method. Any other
// service has no bound by default, since opening an object again loses what it
// keeps only in memory.
func ObjectMaxAge(d time.Duration) ServerOption {
	return server.OptionFunc(func(c *server.Config) {
		c.Objects.Age = d
		c.Check(policy.CheckPositive("do.ObjectMaxAge", d))
	})
}

// ObjectQueue bounds how many calls wait for one object (1,000 by default), and
// for how long (5s). Past either, a call gets [ErrOverloaded].
func ObjectQueue(n int, wait time.Duration) ServerOption {
	return server.OptionFunc(func(c *server.Config) {
		c.Objects.Queue, c.Objects.Wait = n, wait
		c.Check(policy.CheckPositive("the length of do.ObjectQueue", n), policy.CheckPositive("the wait of do.ObjectQueue", wait))
	})
}
