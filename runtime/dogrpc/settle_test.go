package dogrpc_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dogen/dogen/examples/grpc/bankpb"
	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dogrpc"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/operator"
)

func TestSettle(t *testing.T) {
	for _, id := range []string{"", "id"} {
		ctx, r := t.Context(), newRig(t)
		c := r.client(dogrpc.Deduplicating(), do.MaxRetries(0))
		r.loseRequests.Store(1)
		ticket := c.deposit(ctx, id).wantError(t, codes.Unavailable, do.ErrOutcomeUnknown)
		r.loseReplies.Store(1) // a settle is retried
		ticket = c.settle(ctx, ticket).wantError(t, codes.FailedPrecondition, do.ErrNotRun, do.ErrFenced)
		if r.want(3, 0); id != "" {
			c.deposit(ctx, id).wantError(t, codes.FailedPrecondition, do.ErrNotRun, do.ErrFenced)
		}

		r.loseReplies.Store(1)
		redone := c.deposit(do.Redo(ctx, ticket), id).wantError(t, codes.Unavailable, do.ErrOutcomeUnknown)
		c.settle(ctx, redone).wantRun(t, 1)
		c.deposit(do.Redo(ctx, ticket), id).wantRun(t, 1)
	}
}

func TestASettleGetsTheMethodsOwnStatus(t *testing.T) {
	r := newRig(t)
	r.do = func(context.Context, int64) error { return status.Error(codes.NotFound, "no account") }
	before := time.Now()
	newClient(r.dial()).deposit(t.Context(), "id").wantError(t, codes.NotFound, nil)
	r.client(dogrpc.Deduplicating()).settle(t.Context(), do.NewTicket("id", before)).wantError(t, codes.NotFound, nil)
}

func TestASettleThatCannotBeAnsweredRunsAndFencesNothing(t *testing.T) {
	ctx, without, with := t.Context(), newRigWith(t), newRig(t)
	guarded := newRig(t, do.WithGuard(func(context.Context, do.Request) error { return nil }))
	ticket := do.NewTicket("id", time.Now())
	without.client(dogrpc.Deduplicating()).settle(ctx, ticket).wantError(t, codes.Unimplemented, do.ErrOutcomeUnknown)
	without.want(1, 0)
	guarded.client(dogrpc.Deduplicating()).settle(ctx, ticket).wantError(t, codes.PermissionDenied, do.ErrOutcomeUnknown)

	c := with.client(dogrpc.Deduplicating())
	newClient(with.dial()).settle(ctx, ticket).wantError(t, codes.FailedPrecondition, do.ErrOutcomeUnknown)
	with.client().settle(ctx, ticket).wantError(t, codes.InvalidArgument, do.ErrOutcomeUnknown)
	c.settle(ctx, ticket[1:]).wantError(t, codes.InvalidArgument, do.ErrOutcomeUnknown)
	result{err: dogrpc.Settle(ctx, c.conn, depositName, ticket, new(bankpb.DepositRequest))}.wantError(t, codes.InvalidArgument, do.ErrOutcomeUnknown)
	result{err: dogrpc.Settle(ctx, c.conn, "/other.Bank/Deposit", ticket, new(bankpb.Account))}.wantError(t, codes.Unimplemented, do.ErrOutcomeUnknown)
	c.deposit(ctx, "id").wantRun(t, 1)
}

// paused is the ledger of a server that does not renew its leases.
type paused struct{ ledger.Ledger }

func (paused) Renew(context.Context, ledger.Claim) error { return nil }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestAnOperatorResolvesAnAbandonedCall(t *testing.T) {
	unreadable := []operator.Resolution{must(operator.Result()), must(operator.Failure("no", "ErrDeclined", nil)), must(operator.Response(200, "", nil))}
	if _, err := operator.GRPCReply([]byte(`{"cents":42}`)); err == nil {
		t.Error("JSON passed for protobuf")
	}
	for name, c := range map[string]struct {
		resolution operator.Resolution
		check      func(*testing.T, result)
	}{
		"a reply":  {must(operator.GRPCReply(must(proto.Marshal(&bankpb.Account{Cents: 42})))), func(t *testing.T, r result) { r.wantRun(t, 42) }},
		"an error": {must(operator.Failure("no", "", nil)), func(t *testing.T, r result) { r.wantError(t, codes.Unknown, nil) }},
		"not run":  {operator.NotRun(), func(t *testing.T, r result) { r.wantError(t, codes.FailedPrecondition, do.ErrNotRun, do.ErrFenced) }},
	} {
		t.Run(name, func(t *testing.T) {
			fakeclock.Test(t, func(t *testing.T) {
				ctx, store := t.Context(), ledger.NewMemory()
				r := newRigWith(t, dogrpc.UnaryServerInterceptor(paused{store}, do.WithLogger(slog.New(slog.DiscardHandler))))
				r.do = func(context.Context, int64) error { time.Sleep(time.Hour); return nil }
				defer time.Sleep(time.Hour)
				client := r.client(dogrpc.Deduplicating())
				brief, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				ticket := client.deposit(brief, "id").wantError(t, codes.DeadlineExceeded, do.ErrOutcomeUnknown)
				client.settle(ctx, ticket).wantError(t, codes.Unknown, do.ErrOutcomeUnknown, do.ErrAbandoned)

				call := must(operator.List(ctx, store, 10))[0]
				if found := must(operator.Find(ctx, store, must(operator.NameOf(ticket)))); found.ID != call.ID {
					t.Errorf("the ticket finds %+v, and the list has %+v", found, call)
				}
				for _, resolution := range unreadable {
					if err := operator.Resolve(ctx, store, call, resolution); err == nil || !strings.Contains(err.Error(), "a gRPC client cannot read") {
						t.Fatalf("an outcome that no client could read got %v", err)
					}
				}
				if err := operator.Resolve(ctx, store, call, c.resolution); err != nil {
					t.Fatal(err)
				}
				c.check(t, client.settle(ctx, ticket))
				c.check(t, client.deposit(ctx, "id"))
			})
		})
	}
}
