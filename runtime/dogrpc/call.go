package dogrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// A call is one use of a method, and its attempts. It is among their call options, which
// tells a second interceptor in the chain to let them pass.
type call struct {
	grpc.EmptyCallOption
	*interceptor
	fullName       string
	request, reply any
	conn           *grpc.ClientConn
	invoker        grpc.UnaryInvoker
	opts           []grpc.CallOption
	optsSpace      [6]grpc.CallOption // spares most calls an allocation

	method       *method
	observed     message.Target
	message      proto.Message   // the request
	first        message.Attempt // what all its attempts have in common
	retry        retry.Call
	redo         *wire.Ticket     // set if the call is a redo
	settlement   *settlement      // set if it is a settle
	recordNotRun func(error, int) // set inside an orchestrator's step

	// What the last attempt brought.
	peer    peer.Peer // gRPC sets it at the end, and only if it has opened a stream
	trailer metadata.MD
	status  *status.Status // nil after a reply
	problem *wire.Problem  // nil unless the server's interceptor sent the status
}

// sendOnce keeps gRPC from sending a request again: it retries only what it has buffered.
var sendOnce = grpc.MaxRetryRPCBufferSize(0)

func (c *call) setOptions(opts []grpc.CallOption) {
	c.opts = append(append(c.optsSpace[:0], opts...), c, sendOnce, grpc.Peer(&c.peer), grpc.Trailer(&c.trailer))
	if limit := c.transport.Config().MaxReply; limit < math.MaxInt {
		c.opts = append(c.opts, grpc.MaxCallRecvMsgSize(limit))
	}
}

// prepare settles the call's policy and key, once for all its attempts.
func (c *call) prepare(ctx context.Context, s *scope.Scope) (err error) {
	if c.message, err = asMessage(c.request); err != nil || c.err != nil {
		return cmp.Or(c.err, err)
	}
	if limit := c.transport.Config().MaxRequest; limit < math.MaxInt && proto.Size(c.message) > limit {
		return fmt.Errorf("the request takes %d bytes; the limit is %d (do.MaxRequestBytes)", proto.Size(c.message), limit)
	}
	own := c.method.keyIn(c.message)
	c.retry = client.RetryCall(s, c.observed, c.method.over(c.policy, own != ""))
	c.first = message.Attempt{Target: c.method.recorded, Chain: s.Waiting(), Once: !c.method.retryable}
	if err := c.chooseKey(ctx, s, own); err != nil {
		return err
	}
	if c.redo, err = client.RedoOf(s, c.first.Target); err != nil {
		return err
	}
	switch {
	case c.redo != nil && own != "" && c.redo.Chosen && c.redo.Key != own:
		return errors.New("the ticket is for another key than the one in this request")
	case c.redo != nil && c.redo.Fingerprint != [16]byte{} && c.redo.Fingerprint != c.fingerprint():
		return errors.New("the ticket is for another request")
	case c.redo != nil:
		c.first.Key, c.first.Chosen, c.first.Redo = c.redo.Key, c.redo.Chosen, c.redo.Redo
		return c.requireDeduplicating("redo")
	case s.Orchestration != nil:
		return c.joinOrchestration(s.Orchestration)
	}
	return nil
}

// joinOrchestration gives the call the key and the doubt of the run that it is made in.
func (c *call) joinOrchestration(run scope.Orchestration) error {
	own, err := run.Request(c.fullName)
	switch {
	case err != nil:
		return err
	case own.NotRun != nil:
		c.status = status.New(codes.Code(own.Status), own.NotRun.Error())
		return own.NotRun
	case !c.first.Chosen:
		c.first.Key, c.first.Chosen = own.Key, true
	}
	c.retry.InDoubtSince, c.recordNotRun = own.InDoubtSince, own.RecordNotRun
	return nil
}

func (c *call) chooseKey(ctx context.Context, s *scope.Scope, own string) (err error) {
	if own != "" {
		c.first.Key, c.first.Chosen = own, true
		return wire.CheckName(string(c.method.keyField), own)
	}
	if md, _ := metadata.FromOutgoingContext(ctx); !s.HasNextKey && md[mdKey] != nil {
		c.first.Chosen = true
		c.first.Key, err = chosenKey(md[mdKey])
		return err
	}
	c.first.Key, c.first.Chosen, err = client.KeyOf(s)
	return err
}

func (c *call) exchange(ctx context.Context, try retry.Try, header http.Header) client.Verdict {
	a := client.Stamped(ctx, c.first, try, nil)
	limit := c.retry.Policy.AttemptTimeout
	if c.settlement != nil {
		a.Deadline = client.SettleWait(a.Deadline, limit)
	} else {
		a.Deadline = 0 // gRPC sends it
	}
	ctx = metadata.AppendToOutgoingContext(withHeader(ctx, header), mdAttempt, formatAttempt(&a))
	if limit > 0 {
		// Not a deadline, which gRPC would pass on to the method.
		attempt, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer time.AfterFunc(limit, func() { cancel(client.AttemptTimedOut(c.retry.Policy)) }).Stop()
		ctx = attempt
	}
	unsent, err := c.invoke(ctx)
	v := c.judge(ctx, unsent, err)
	v.Replayed = c.trailer[mdReplayed] != nil
	if v.Kind == retry.Doubt && !c.deduplicating && !c.method.retryable {
		v.Retry = false
	}
	return v
}

// judge returns the verdict on an attempt that ended with err.
func (c *call) judge(ctx context.Context, unsent bool, err error) client.Verdict {
	if c.status, c.problem = status.Convert(err), nil; err == nil {
		return client.Verdict{Verdict: retry.Verdict{Kind: retry.Answered}}
	}
	if document, marked := problemIn(c.trailer, c.fullName); marked {
		var unreadable error
		if c.problem, unreadable = wire.DecodeProblem([]byte(document)); unreadable != nil {
			return client.JudgeUnreadable(unreadable)
		}
		if c.problem.Detail = c.status.Message(); c.problem.Code != wire.MethodError {
			err = callerr.FromProblem(c.problem, nil)
		}
		return client.JudgeProblem(c.problem, 0, err)
	}
	// Without the marker, a status may come from gRPC, a proxy or the method itself.
	v := retry.Verdict{Kind: retry.Doubt, Retry: c.status.Code() == codes.Unavailable, Err: err}
	if ctx.Err() != nil {
		v.Retry, v.Err = true, context.Cause(ctx)
		if errors.Is(v.Err, context.DeadlineExceeded) { // gRPC takes an attempt's timeout for a cancellation
			c.status = status.FromContextError(v.Err)
		}
	}
	if unsent || c.status.Code() == codes.Internal && !encodes(c.message) {
		v.Kind = retry.NotRun
	}
	return client.Verdict{Verdict: v}
}

// encodes reports whether a request can be sent. gRPC finds out after opening the stream.
func encodes(request proto.Message) bool {
	_, err := proto.Marshal(request)
	return err == nil
}

// conclude turns the last answer into the call's error.
func (c *call) conclude(ctx context.Context, e client.Ending) error {
	switch {
	case !e.Answered:
	case c.problem == nil:
		return nil
	case e.InDoubt && c.problem.Released:
		// With its key free again, an attempt that is in doubt may yet run the method.
		e.Last = errors.New(c.problem.Detail)
	case c.problem.Doubt:
		own := callerr.Restore(c.status.Err().Error(), nil, nil, callerr.ErrOutcomeUnknown)
		return &callError{callerr.WithTicket(own, c.ticket(ctx, e)), c.status}
	default:
		return c.status.Err()
	}
	if e.InDoubt && e.Ticket == "" {
		e.Ticket = c.ticket(ctx, e)
	}
	err := c.transport.Config().NewError(c.observed, e)
	return &callError{err, c.statusOfFailure(ctx, e, err)}
}

// statusOfFailure returns the status of a call that ended with err, a *do.Error.
func (c *call) statusOfFailure(ctx context.Context, e client.Ending, err error) *status.Status {
	code := c.status.Code()
	switch {
	case ctx.Err() != nil && errors.Is(e.Last, ctx.Err()):
		code = status.FromContextError(ctx.Err()).Code()
	case e.Attempts == 0 && c.status == nil:
		code = codes.InvalidArgument
	case code == codes.OK: // a hook failed, or a stored reply cannot be read
		code = codes.Unknown
	case c.problem == nil:
		return c.status // as without the interceptor, with its details
	case e.InDoubt && c.settlement == nil && c.problem.Code != wire.Replayed && c.problem.Code != wire.Panic:
		code = codes.Unknown // a refusal speaks of one attempt, and another may have run
	}
	return status.New(code, err.Error())
}

// ticket returns the ticket of a call whose outcome is unknown. There is none if the
// call can simply be made again, or if a server may have run it without a record.
func (c *call) ticket(ctx context.Context, e client.Ending) string {
	if c.settlement != nil || c.method.retryable || !c.deduplicating {
		return e.Ticket
	}
	t := client.NewTicket(&c.first, c.redo, e)
	if t.Chosen { // only such a key can have been used with other arguments
		t.Fingerprint = c.fingerprint()
	}
	return c.transport.Issue(ctx, c.observed, &t)
}

// fingerprint returns that of the request, or else zero.
func (c *call) fingerprint() [16]byte {
	digest, _ := fingerprint(c.message)
	return digest
}
