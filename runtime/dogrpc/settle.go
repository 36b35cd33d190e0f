package dogrpc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dogrpc/internal/settlepb"
	"github.com/dogen/dogen/runtime/internal/client"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/scope"
)

// A settle is a call to a service of its own, and never to the method that it asks
// about. So a server without the interceptor has nothing that it could run.

// A Registrar is a [*grpc.Server], or a server like it, such as that of package xds.
type Registrar interface {
	grpc.ServiceRegistrar
	GetServiceInfo() map[string]grpc.ServiceInfo
}

// RegisterSettler lets clients [Settle] their calls to a server that has
// [UnaryServerInterceptor]. It adds the method /dogen.v1.Settler/Settle, which the
// interceptor answers.
//
// A settle may read the stored outcome of any method, or fence its key. The server's
// other interceptors see only that one name, so if they authorize by method, repeat
// their rules with [do.WithSettleGuard].
func RegisterSettler(s Registrar) {
	settlepb.RegisterSettlerServer(s, &settler{services: s.GetServiceInfo})
}

// A settler answers Unimplemented, unless the interceptor answers in its place.
type settler struct {
	settlepb.UnimplementedSettlerServer
	services func() map[string]grpc.ServiceInfo
}

// beginSettle makes x a settle. It leaves the method nil if this server lacks it: the
// ledger would then be the wrong one to ask, and would say "not run".
func (x *exchange) beginSettle(s *settler, known *methods) {
	x.settle, _ = x.request.(*settlepb.SettleRequest)
	x.Observed = message.Target{Service: settlepb.Settler_ServiceDesc.ServiceName}
	named := describe(x.settle.GetMethod()).observed
	if slices.Contains(s.services()[named.Service].Methods, grpc.MethodInfo{Name: named.Method}) {
		x.method = known.get("/" + named.Service + "/" + named.Method)
		x.Observed = message.Target{Service: named.Service, Method: named.Method + wire.SettleSuffix}
	}
}

// Settle finds out what became of the call that a ticket names, and never runs it:
//
//	account := new(bankpb.Account)
//	err = dogrpc.Settle(ctx, conn, bankpb.Bank_Deposit_FullMethodName, do.TicketOf(err), account)
//
// If the call ran, Settle fills in reply or returns the method's own status. If it did
// not, the error matches [do.ErrNotRun], and the call never will unless it is made with
// [do.Redo]. Any other error matches [do.ErrOutcomeUnknown].
//
// The connection needs [UnaryClientInterceptor] with [Deduplicating], and the server
// needs [RegisterSettler].
func Settle(ctx context.Context, conn grpc.ClientConnInterface, method string, t do.Ticket, reply proto.Message, opts ...grpc.CallOption) error {
	s := &settlement{method: method, ticket: string(t), reply: reply}
	// The interceptor fills in the request. Without it, the server gets one that it refuses.
	err := conn.Invoke(ctx, settlepb.Settler_Settle_FullMethodName, &s.request, &s.answer, append(slices.Clip(opts), s)...)
	if s.taken {
		return err
	}
	failure := &do.Error{CallInfo: do.CallInfo(describe(method).observed), InDoubt: true, Ticket: t,
		Cause: fmt.Errorf("the settle did not reach dogrpc.UnaryClientInterceptor: %w", err)}
	return &callError{failure, status.New(codes.FailedPrecondition, failure.Error())}
}

// A settlement is the call option through which Settle reaches the interceptor.
type settlement struct {
	grpc.EmptyCallOption
	method, ticket string
	reply          proto.Message
	request        settlepb.SettleRequest
	answer         settlepb.SettleReply
	taken          bool
}

func (c *call) beginSettle() {
	c.settlement.taken = true
	c.method, c.message = c.methods.get(c.settlement.method), &c.settlement.request
	c.observed = c.method.observed
	c.observed.Method += wire.SettleSuffix
}

// settle makes the attempts of a call that is a settle.
func (c *call) settle(ctx context.Context, s *scope.Scope) client.Ending {
	ticket, err := c.checkSettle(s)
	if err != nil {
		e := client.Unsent(err)
		e.InDoubt, e.Ticket = true, c.settlement.ticket
		return e
	}
	c.settlement.request.Method, c.settlement.request.Document = c.settlement.method, string(wire.SettleBody(&ticket))
	p := c.policy
	p.MaxRetries = max(p.MaxRetries, policy.Default().MaxRetries) // a reason to send a call only once is none here
	c.retry = client.RetryCall(s, c.observed, p)
	e := c.transport.Settle(ctx, c.observed, c.retry, ticket, c.exchange)
	if e.Answered && c.problem == nil {
		if err := proto.Unmarshal(c.settlement.answer.GetReply(), c.settlement.reply); err != nil {
			e.Answered, e.InDoubt, e.Last = false, true, client.JudgeUnreadable(err).Err
		}
	}
	return e
}

func (c *call) checkSettle(s *scope.Scope) (wire.Ticket, error) {
	ticket, err := wire.ParseTicket(c.settlement.ticket)
	switch reply, d := c.settlement.reply, c.method.descriptor; {
	case err != nil:
	case s.Replayed():
		err = client.ErrInOrchestration
	case reply == nil || !reply.ProtoReflect().IsValid():
		err = errors.New("the reply is nil")
	case d != nil && d.Output().FullName() != proto.MessageName(reply):
		err = fmt.Errorf("the method's reply is a %s, and not a %s", d.Output().FullName(), proto.MessageName(reply))
	default:
		err = ticket.Bind(c.method.recorded.Service, c.method.recorded.Method, "")
	}
	return ticket, errors.Join(c.err, c.requireDeduplicating("settle"), err)
}
