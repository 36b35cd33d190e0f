package dogrpc_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/dogen/dogen/examples/grpc/bankpb"
	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dogrpc"
)

func TestALostReplyIsReplayed(t *testing.T) {
	r := newRig(t)
	r.loseRequests.Store(1)
	r.loseReplies.Store(2)
	var trailer metadata.MD
	r.client(dogrpc.Deduplicating()).deposit(t.Context(), "", grpc.Trailer(&trailer)).wantRun(t, 1)
	r.want(4, 1)
	if !slices.Equal(trailer["idempotent-replayed"], []string{"true"}) {
		t.Errorf("the trailer is %v", trailer)
	}
}

func TestDoubtIsRetriedOnlyWhereThatIsSafe(t *testing.T) {
	for name, c := range map[string]struct {
		opts []dogrpc.ClientOption
		get  bool
		runs int64
	}{
		"unmarked":          {runs: 1},
		"idempotency_level": {get: true, runs: 2},
		"Retryable":         {opts: []dogrpc.ClientOption{dogrpc.Retryable(depositName)}, runs: 2},
		"NotRetryable":      {opts: []dogrpc.ClientOption{dogrpc.NotRetryable(getAccountName)}, get: true, runs: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigWith(t) // a server without the interceptor
			r.loseReplies.Store(1)
			var got result
			if client := r.client(c.opts...); c.get {
				got = client.get(t.Context())
			} else {
				got = client.deposit(t.Context(), "")
			}
			if r.want(c.runs, c.runs); c.runs == 2 {
				got.wantRun(t, 2)
			} else if ticket := got.wantError(t, codes.Unavailable, do.ErrOutcomeUnknown); ticket != "" {
				t.Error("a call that may have no record has a ticket")
			}
		})
	}
}

func TestAStatusWithoutTheMarkerIsDoubt(t *testing.T) {
	// The method has done its work, and passes on the refusal of a call that it made.
	inner := newRig(t, do.WithGuard(func(context.Context, do.Request) error { return errors.New("no") })).client()
	r := newRigWith(t)
	r.do = func(ctx context.Context, _ int64) error {
		var trailer metadata.MD
		_, err := inner.GetAccount(ctx, &bankpb.GetAccountRequest{}, grpc.Trailer(&trailer))
		if len(trailer["do-problem"]) != 1 || grpc.SetTrailer(ctx, trailer) != nil {
			t.Errorf("could not pass on the trailer %v", trailer)
		}
		return err
	}
	r.client().deposit(t.Context(), "").wantError(t, codes.PermissionDenied, do.ErrOutcomeUnknown)
	r.want(1, 1)
}

func TestACallThatWasNeverSentDidNotRun(t *testing.T) {
	r := newRig(t)
	c := r.client()
	resultOf(c.Deposit(t.Context(), &bankpb.DepositRequest{Account: "\xff"})).wantError(t, codes.Internal, do.ErrNotRun)
	c.deposit(t.Context(), strings.Repeat("k", 256)).wantError(t, codes.InvalidArgument, do.ErrNotRun)
	for _, wrong := range []dogrpc.ClientOption{do.MaxRequestBytes(1), do.MaxRetries(-1), do.DeduplicatingHosts("bank"), dogrpc.Retryable("/bank.Bank/Depost")} {
		r.client(wrong).deposit(t.Context(), "").wantError(t, codes.InvalidArgument, do.ErrNotRun)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	c.deposit(ended, "").wantError(t, codes.Canceled, do.ErrNotRun, context.Canceled)

	r.listener.Close()
	got := r.client().deposit(t.Context(), "")
	got.wantError(t, codes.Unavailable, do.ErrNotRun)
	if failure, _ := errors.AsType[*do.Error](got.err); failure.Attempts != 5 {
		t.Errorf("with no connection: %v", got.err)
	}
	r.want(0, 0)
}

func TestRetriesDoNotMultiply(t *testing.T) {
	serviceConfig := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
		"maxAttempts": 5, "initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)
	twice := intercepted(dogrpc.Deduplicating(), do.MaxRetries(2))
	for name, c := range map[string]struct {
		opts     []grpc.DialOption
		arrivals int64
	}{
		"gRPC alone":            {[]grpc.DialOption{serviceConfig}, 5},
		"with the interceptor":  {[]grpc.DialOption{serviceConfig, twice}, 3},
		"not deduplicating":     {[]grpc.DialOption{serviceConfig, intercepted()}, 1},
		"the interceptor twice": {[]grpc.DialOption{twice, twice}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.loseRequests.Store(100)
			newClient(r.dial(c.opts...)).deposit(t.Context(), "")
			r.want(c.arrivals, 0)
		})
	}
}

func TestAMethodThatRunsAgainDoesNotRetryItsOwnCalls(t *testing.T) {
	inner, outer := newRig(t), newRig(t)
	inner.loseRequests.Store(100)
	c := inner.client()
	outer.do = func(ctx context.Context, _ int64) error { return do.TryAgain(c.get(ctx).err, 0) }
	outer.client(dogrpc.Deduplicating()).deposit(t.Context(), "")
	outer.want(5, 5)
	inner.want(5+4, 0)
}

func TestAnAttemptTimeoutDoesNotCutOffTheMethod(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.do = func(ctx context.Context, _ int64) error {
			time.Sleep(2500 * time.Millisecond)
			return ctx.Err()
		}
		r.client(dogrpc.Deduplicating(), do.AttemptTimeout(time.Second)).deposit(t.Context(), "").wantRun(t, 1)
		r.want(3, 1)
		r.client(do.AttemptTimeout(time.Second)).deposit(t.Context(), "").wantError(t, codes.DeadlineExceeded, do.ErrOutcomeUnknown, context.DeadlineExceeded)
		time.Sleep(time.Minute)
	})
}
