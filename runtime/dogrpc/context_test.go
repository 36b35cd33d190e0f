package dogrpc_test

import (
	"cmp"
	"context"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dogrpc"
	"github.com/dogen/dogen/runtime/ledger"
)

func forwarded(ctx context.Context) context.Context {
	md, _ := metadata.FromIncomingContext(ctx)
	return metadata.NewOutgoingContext(ctx, md)
}

func TestAMethodsCallsDoNotInheritItsKey(t *testing.T) {
	for name, c := range map[string]struct{ plain, ownKeys, early bool }{
		"the interceptor":                  {},
		"a plain client":                   {plain: true},
		"a plain client with its own keys": {plain: true, ownKeys: true},
		"copied early, the interceptor":    {early: true},
		"copied early, a plain client":     {early: true, plain: true, ownKeys: true},
	} {
		t.Run(name, func(t *testing.T) {
			inner := newRig(t)
			inner.do = func(ctx context.Context, _ int64) error {
				if got := metadata.ValueFromIncomingContext(ctx, "tenant"); !slices.Equal(got, []string{"acme"}) {
					t.Errorf("the tenant is %q", got)
				}
				return nil
			}
			next := inner.client()
			if c.plain {
				next = newClient(inner.dial())
			}
			outer := newRigWith(t, func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
				if c.early {
					ctx = forwarded(ctx)
				}
				return handler(ctx, request)
			}, dogrpc.UnaryServerInterceptor(ledger.NewMemory()))
			outer.do = func(ctx context.Context, _ int64) error {
				if !c.early {
					ctx = forwarded(ctx)
				}
				leg := func(name string) error {
					if c.ownKeys {
						return next.deposit(metadata.AppendToOutgoingContext(ctx, "idempotency-key", do.DeriveKey(ctx, name)), "").err
					}
					return next.deposit(ctx, "").err
				}
				return cmp.Or(leg("one"), leg("two"))
			}
			outer.client().deposit(metadata.AppendToOutgoingContext(t.Context(), "idempotency-key", "k", "tenant", "acme"), "").wantRun(t, 1)
			inner.want(2, 2)
		})
	}
}
