package dogrpc_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dogrpc"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

var quiet = do.WithLogger(slog.New(slog.DiscardHandler))

func TestAnInnerInterceptorChecksCallersAndGuards(t *testing.T) {
	store := ledger.NewMemory()
	r := newRigWith(t, dogrpc.UnaryServerInterceptor(store), dogrpc.UnaryServerInterceptor(store, quiet,
		do.WithCaller(func(_ context.Context, h http.Header) (string, error) {
			if h.Get("Authorization") == "" {
				return "", errors.New("no token")
			}
			return h.Get("Authorization"), nil
		}),
		do.WithGuard(func(_ context.Context, r do.Request) error {
			if r.Caller == "eve" {
				return errors.New("no")
			}
			return nil
		})))
	r.do = func(ctx context.Context, run int64) error {
		if do.Caller(ctx) != "ann" || run == 1 && do.Key(ctx) != "id" {
			t.Errorf("the caller is %q, and the key %q", do.Caller(ctx), do.Key(ctx))
		}
		if run == 3 {
			panic("broke")
		}
		return map[int64]error{2: status.Error(codes.NotFound, "no account")}[run]
	}
	as := func(name string) context.Context {
		return metadata.AppendToOutgoingContext(t.Context(), "authorization", name)
	}
	c := r.client(dogrpc.Deduplicating())
	c.deposit(t.Context(), "id").wantError(t, codes.Unauthenticated, do.ErrNotRun)
	c.deposit(as("eve"), "id").wantError(t, codes.PermissionDenied, do.ErrNotRun)
	c.get(as("eve")).wantError(t, codes.PermissionDenied, do.ErrNotRun)
	for range 2 {
		c.deposit(as("ann"), "id").wantRun(t, 1) // a refusal leaves the key free
		c.deposit(as("ann"), "fails").wantError(t, codes.NotFound, nil)
		c.deposit(as("ann"), "panics").wantError(t, codes.Internal, do.ErrOutcomeUnknown)
	}
	r.want(9, 3)
}

func TestAnInnerInterceptorRefusesWhatTheOuterDoesNotHonour(t *testing.T) {
	open := func() ledger.Ledger {
		store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db")))
		t.Cleanup(func() { store.Close() })
		return store
	}
	store, transactional := open(), dogrpc.Transactional(depositName)
	inner := dogrpc.UnaryServerInterceptor(store, quiet, transactional)
	for want, r := range map[string]*rig{
		"without a transaction": newRigWith(t, dogrpc.UnaryServerInterceptor(store), inner),
		"another ledger":        newRigWith(t, dogrpc.UnaryServerInterceptor(open(), transactional), inner),
		"dogrpc.KeyField":       newRigWith(t, dogrpc.UnaryServerInterceptor(store), dogrpc.UnaryServerInterceptor(store, quiet, dogrpc.KeyField("account", depositName))),
		"dogrpc.NotRetryable":   newRigWith(t, dogrpc.UnaryServerInterceptor(store), dogrpc.UnaryServerInterceptor(store, quiet, dogrpc.NotRetryable(getAccountName))),
	} {
		var got result
		if c := r.client(); want == "dogrpc.NotRetryable" {
			got = c.get(t.Context())
		} else {
			got = c.deposit(t.Context(), "")
		}
		if got.wantError(t, codes.Unknown, do.ErrNotRun); !strings.Contains(got.err.Error(), want) {
			t.Errorf("%q lacks %q", got.err, want)
		}
		r.want(1, 0)
	}

	r := newRigWith(t, dogrpc.UnaryServerInterceptor(store, transactional), inner)
	var inTransaction atomic.Bool
	r.do = func(ctx context.Context, _ int64) error { inTransaction.Store(ledger.Tx(ctx) != nil); return nil }
	if r.client().deposit(t.Context(), "").wantRun(t, 1); !inTransaction.Load() {
		t.Error("the method had no transaction")
	}
}
