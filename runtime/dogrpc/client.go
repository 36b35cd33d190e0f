package dogrpc

import (
	"context"
	"errors"
	"fmt"
	"math"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// UnaryClientInterceptor gives a connection's unary calls a stub's retries, in place of
// those of gRPC's service config.
//
// A call gets one key for all its attempts: its request_id, that of [do.WithKey], its
// metadata idempotency-key, or a random one. A call that was never sent is retried. One
// in doubt is retried only if its method is retryable, or with [Deduplicating]. The
// method's own status is returned and never retried, whatever its code.
//
// Any other error is a [*do.Error] with a gRPC status. If an option is wrong, every call
// fails unsent and says so. Make one interceptor for each target, since it holds the
// retry budget and what it has learnt of the ledger's clock.
func UnaryClientInterceptor(opts ...ClientOption) grpc.UnaryClientInterceptor {
	c := new(interceptor)
	var policies []do.ClientOption
	shared := []do.TransportOption{do.MaxRequestBytes(math.MaxInt), do.MaxReplyBytes(math.MaxInt)} // gRPC has limits of its own
	for _, opt := range opts {
		switch opt := opt.(type) {
		case deduplicating:
			c.deduplicating = true
		case methodOption:
			c.err = errors.Join(c.err, c.methods.apply(opt))
		case do.ClientOption:
			policies = append(policies, opt)
		case do.TransportOption:
			shared = append(shared, opt)
		default:
			c.err = errors.Join(c.err, errors.New("an option is only for do.RoundTripper; gRPC has dogrpc.Deduplicating and dogrpc.Retryable"))
		}
	}
	overrides := client.Override(policies)
	c.transport = (*client.Transport)(do.NewTransport(nil, shared...)) // the invoker takes the sender's place
	c.policy, c.err = overrides.Over(policy.Default()), errors.Join(c.err, overrides.Err, c.transport.Config().Err)
	return c.intercept
}

// An interceptor is what all the calls of one connection share.
type interceptor struct {
	transport     *client.Transport
	policy        policy.Policy
	methods       methods
	deduplicating bool
	err           error // what is wrong with the options
}

func (i *interceptor) intercept(ctx context.Context, fullName string, request, reply any, conn *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) (err error) {
	if findOption[*call](opts) != nil {
		return invoker(ctx, fullName, request, reply, conn, opts...)
	}
	c := &call{interceptor: i, fullName: fullName, request: request, reply: reply, conn: conn, invoker: invoker}
	c.setOptions(opts)
	s := scope.From(ctx)
	if c.settlement = findOption[*settlement](opts); c.settlement != nil {
		c.beginSettle()
	} else {
		c.method = i.methods.get(fullName)
		c.observed = c.method.observed
	}
	var e client.Ending
	if observers := i.transport.Config().OnCall; len(observers) > 0 {
		var done func(client.CallEnd)
		ctx, done = observers.Begin(client.OutsideOrchestration(ctx, s), c.observed)
		defer func() { done(client.CallEnd{Ending: e, Err: err}) }()
	}
	if c.settlement != nil {
		e = c.settle(ctx, s)
	} else if err := c.prepare(ctx, s); err != nil {
		e = client.Unprepared(s, err)
	} else {
		e = i.transport.Redo(client.OutsideOrchestration(ctx, s), c.observed, c.retry, c.redo, c.exchange)
	}
	if err = c.conclude(ctx, e); c.recordNotRun != nil && e.NotRun() {
		c.recordNotRun(e.Last, int(status.Code(err)))
	}
	return err
}

func findOption[O grpc.CallOption](opts []grpc.CallOption) (none O) {
	for _, opt := range opts {
		if found, ok := opt.(O); ok {
			return found
		}
	}
	return none
}

// requireDeduplicating refuses what would be wrong if a server had run the call
// without a record.
func (i *interceptor) requireDeduplicating(what string) error {
	if i.deduplicating {
		return nil
	}
	return fmt.Errorf("a %s needs dogrpc.Deduplicating, since a server without the interceptor keeps no record", what)
}
