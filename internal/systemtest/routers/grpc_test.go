package routers

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

func TestGRPCBehindTheMiddleware(t *testing.T) {
	var runs atomic.Int64
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, in any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		_ = grpc.SetTrailer(ctx, metadata.Pairs("run", fmt.Sprint(runs.Add(1))))
		return next(ctx, in)
	}))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	s := serve(t, do.Middleware(ledger.NewMemory(), do.ReplayResult())(server), true)
	trust := credentials.NewTLS(s.Client().Transport.(*http.Transport).TLSClientConfig)
	conn, err := grpc.NewClient(s.Listener.Addr().String(), grpc.WithTransportCredentials(trust))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	for _, call := range [][2]string{{"", "SERVING <nil> [1]"}, {"absent", "UNKNOWN rpc error: code = NotFound desc = unknown service [2]"}} {
		for range 2 {
			var trailer metadata.MD
			ctx := metadata.AppendToOutgoingContext(t.Context(), "idempotency-key", "k"+call[0])
			reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: call[0]}, grpc.Trailer(&trailer))
			if got := fmt.Sprint(reply.GetStatus(), err, trailer["run"]); got != call[1] {
				t.Errorf("got %s, want %s", got, call[1])
			}
		}
	}
}
