package dogrpc_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/dogen/dogen/examples/grpc/bankpb"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dogrpc"
)

// breaker adds an interceptor that returns the code at a signal on trip, and leaves the
// invoker at work. It closes done once that invoker has returned.
func breaker(code codes.Code, trip <-chan struct{}, done chan<- struct{}) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		ended := make(chan error, 1)
		go func() { ended <- invoker(ctx, method, request, reply, conn, opts...) }()
		select {
		case err := <-ended:
			if err != nil {
				return fmt.Errorf("breaker: %w", err)
			}
			return nil
		case <-trip:
			go func() { <-ended; close(done) }()
			return status.Error(code, "breaker: timeout")
		}
	})
}

func TestAnAbandonedAttemptIsInDoubt(t *testing.T) {
	for _, code := range []codes.Code{codes.DeadlineExceeded, codes.Unavailable} {
		r := newRigWith(t)
		trip, release, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
		r.do = func(_ context.Context, run int64) error {
			if run == 1 {
				trip <- struct{}{}
				<-release
			}
			return nil
		}
		got := newClient(r.dial(intercepted(), breaker(code, trip, done))).deposit(t.Context(), "")
		close(release)
		<-done
		got.wantError(t, code, do.ErrOutcomeUnknown)
		r.want(1, 1)
	}
}

func TestAnAbandonedAttemptWritesNothingOfTheCall(t *testing.T) {
	r := newRigWith(t)
	trip, release, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	r.do = func(ctx context.Context, run int64) error {
		if run == 1 {
			trip <- struct{}{}
			<-release
		}
		md := metadata.Pairs("run", strconv.FormatInt(run, 10))
		return errors.Join(grpc.SetHeader(ctx, md), grpc.SetTrailer(ctx, md))
	}
	var (
		header, trailer metadata.MD
		server          peer.Peer
	)
	c := newClient(r.dial(intercepted(), breaker(codes.Unavailable, trip, done)))
	account, err := c.GetAccount(t.Context(), &bankpb.GetAccountRequest{}, grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&server))
	close(release)
	<-done
	resultOf(account, err).wantRun(t, 2)
	if want := []string{"2"}; !slices.Equal(header["run"], want) || !slices.Equal(trailer["run"], want) || server.Addr == nil {
		t.Errorf("the header is %v, the trailer %v and the peer %v", header, trailer, server.Addr)
	}
}

func TestAnInterceptorThatWaitsKeepsTheVerdict(t *testing.T) {
	ctx, waits := t.Context(), breaker(codes.OK, nil, nil)
	r := newRig(t)
	r.do = func(_ context.Context, run int64) error {
		return map[int64]error{1: status.Error(codes.Unavailable, "its own")}[run]
	}
	c := newClient(r.dial(intercepted(dogrpc.Deduplicating(), do.MaxRetries(0)), waits))
	c.deposit(ctx, "").wantError(t, codes.Unavailable, nil)
	r.loseReplies.Store(1)
	c.settle(ctx, c.deposit(ctx, "").wantError(t, codes.Unavailable, do.ErrOutcomeUnknown)).wantRun(t, 2)

	closed := must(net.Listen("tcp", "127.0.0.1:0"))
	closed.Close()
	for _, balancer := range []string{"pick_first", "round_robin"} {
		config := grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"` + balancer + `": {}}]}`)
		got := newClient(dial(t, closed.Addr().String(), config, intercepted(), waits)).deposit(ctx, "")
		got.wantError(t, codes.Unavailable, do.ErrNotRun)
		if failure, _ := errors.AsType[*do.Error](got.err); failure.Attempts != 5 {
			t.Errorf("with %s: %v", balancer, got.err)
		}
	}
}
