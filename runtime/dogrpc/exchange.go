package dogrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/dogrpc/internal/settlepb"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/admit"
	"github.com/dogen/dogen/runtime/ledger"
)

// An exchange is the [server.Handler] of one request and its reply.
type exchange struct {
	server.Request
	server      *server.Server
	ledger      ledger.Ledger
	method      *method // nil for the settle of a method that is not served
	handler     grpc.UnaryHandler
	request     any
	message     proto.Message // the request, once it has been read
	settle      *settlepb.SettleRequest
	badMetadata error
	ctx         servedContext

	reply    any
	problem  *wire.Problem
	err      error // the method's own, if that is what problem describes
	replayed bool
}

func (x *exchange) serve(ctx context.Context, fullName string) (any, error) {
	x.badMetadata = readAttempt(ctx, &x.Attempt)
	if deadline, ok := ctx.Deadline(); ok {
		left := max(time.Until(deadline), time.Nanosecond)
		x.Deadline = min(left, cmp.Or(x.Deadline, left))
	}
	if x.server.ReadsHeaders() {
		x.Header = incomingHeader(ctx)
	}
	x.Memory = x.server.Hold()
	defer x.Memory.Release()
	x.ctx.Context, x.ctx.exchange = ctx, x
	x.server.Serve(&x.ctx, &x.Request, x)

	// Setting a trailer fails only if the caller has left.
	if x.replayed {
		_ = grpc.SetTrailer(ctx, metadata.Pairs(mdReplayed, "true"))
	}
	if x.problem == nil {
		return x.reply, nil
	}
	_ = grpc.SetTrailer(ctx, metadata.Pairs(mdProblem, formatProblem(fullName, *x.problem)))
	if x.err != nil {
		return nil, x.err // the interceptors before this one see what they would without it
	}
	return nil, statusOf(x.problem).Err()
}

func (x *exchange) Read() *wire.Problem {
	var err error
	switch x.message, err = asMessage(x.request); {
	case x.badMetadata != nil:
		return wire.BadRequestf("%v", x.badMetadata)
	case x.method == nil:
		return wire.NewProblem(wire.Unimplemented, fmt.Sprintf("this server has no unary method %.200q", x.settle.GetMethod()))
	case err != nil && (x.Key != "" || x.method.transactional):
		return wire.BadRequestf("%v", err)
	case err != nil: // a method with a codec of its own still serves calls that need no record
		x.Target, x.Policy = x.method.recorded, policy.Policy{Retryable: true}
		return nil
	}
	size := proto.Size(x.message)
	if size > x.server.MaxRequest {
		return wire.RequestTooLarge(int64(x.server.MaxRequest))
	}
	if p := x.Memory.Grow(size); p != nil {
		return p
	}
	x.Target = x.method.recorded
	if x.settle != nil {
		x.Policy = x.method.over(policy.Policy{}, false)
		return x.ReadSettle([]byte(x.settle.GetDocument()))
	}
	x.OwnKey = x.method.keyIn(x.message)
	switch x.Policy = x.method.over(policy.Policy{}, x.OwnKey != ""); {
	case x.Key != "" || x.OwnKey != "":
	case x.Policy.Transactional:
		x.Key = message.RandomKey() // the method still needs its transaction
	default:
		x.Policy = policy.Policy{Retryable: true}
	}
	return nil
}

func (x *exchange) Decode() (ledger.Digest, *wire.Problem) {
	if !x.Policy.UsesLedger() && !x.Once {
		return ledger.Digest{}, nil
	}
	digest, err := fingerprint(x.message)
	if err != nil {
		return digest, wire.BadRequestf("%v", err)
	}
	return digest, nil
}

func (x *exchange) Args() map[string]any { return map[string]any{"request": x.request} }

func (x *exchange) Invoke(ctx context.Context) admit.Result {
	var err error
	if x.reply, err = x.handler(ctx, x.request); err != nil {
		if inner, ok := errors.AsType[*nestedError](err); ok && inner.outer == x {
			return x.nestedFailed(inner.problem)
		}
		return x.methodFailed(ctx, err)
	}
	body, err := x.encodeReply()
	if err != nil {
		p := wire.AfterRun(wire.OutcomeUnknown, "the method ran, and its reply cannot be sent: "+callerr.Text(err, x.server.HideErrors))
		return x.Failure(p, x.Policy.Transactional)
	}
	return admit.Result{Outcome: wire.Outcome{Status: http.StatusOK, Body: body}}
}

// encodeReply checks the reply's size, and returns its bytes if they are to be stored.
func (x *exchange) encodeReply() ([]byte, error) {
	reply, err := asMessage(x.reply)
	if err != nil && x.Policy.UsesLedger() {
		return nil, err
	}
	size := proto.Size(reply)
	if size > x.server.MaxReply {
		return nil, fmt.Errorf("it takes %d bytes; the limit is %d (do.MaxReplyBytes)", size, x.server.MaxReply)
	}
	if x.Memory.Add(size); !x.Policy.UsesLedger() {
		return nil, nil
	}
	return proto.MarshalOptions{UseCachedSize: true}.Marshal(reply)
}

func (x *exchange) methodFailed(ctx context.Context, err error) admit.Result {
	p := x.server.ProblemOf(wire.MethodError, err)
	if p.Code == wire.MethodError { // and not do.TryAgain
		s := statusOfError(err, x.server.HideErrors, p.Detail)
		addStatus(p, s)
		// This is how a gRPC method says that its context cut it off, anywhere.
		p.Doubt = admit.CutOff(ctx) && (s.Code() == codes.Canceled || s.Code() == codes.DeadlineExceeded)
	}
	result := x.MethodFailed(ctx, err, p)
	if p.Code == wire.MethodError && !x.server.HideErrors {
		x.err = err
	}
	return result
}

func (x *exchange) Fail(p *wire.Problem) wire.Outcome {
	x.problem = p
	return wire.Outcome{Status: p.Status, Body: p.Encode()}
}

func (x *exchange) Reply(d admit.Decision) (status int, code string) {
	switch {
	case d.Problem != nil:
		x.problem, x.err = d.Problem, nil
	case d.Replay != nil:
		if err := x.replay(d.Replay); err != nil {
			x.problem = wire.NewProblem(wire.OutcomeUnknown, "the stored outcome cannot be read: "+err.Error())
		}
	}
	if x.problem != nil {
		return x.problem.Status, x.problem.Code
	}
	return http.StatusOK, ""
}

func (x *exchange) replay(stored *wire.Outcome) (err error) {
	x.replayed = true
	x.Memory.Add(len(stored.Body))
	switch {
	case stored.Status != http.StatusOK:
		x.problem, err = wire.DecodeProblem(stored.Body)
	case x.settle != nil:
		x.reply = &settlepb.SettleReply{Reply: stored.Body}
	default:
		reply := x.method.newReply()
		x.reply, err = reply, proto.Unmarshal(stored.Body, reply)
	}
	return err
}
