package dogrpc_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dogen/dogen/examples/grpc/bankpb"
	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dogrpc"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/ledger/sqlite"
)

func TestAReplayGetsTheStatusWithItsDetails(t *testing.T) {
	for _, code := range []codes.Code{codes.FailedPrecondition, codes.Unavailable} {
		declined, err := status.New(code, "declined: 100% \u00e9\n").WithDetails(&bankpb.Account{Cents: 7})
		if err != nil {
			t.Fatal(err)
		}
		r := newRig(t)
		r.do = func(context.Context, int64) error { return declined.Err() }
		c := r.client(dogrpc.Deduplicating())
		for range 2 {
			got := c.deposit(t.Context(), "id")
			if got.wantError(t, code, nil); !proto.Equal(status.Convert(got.err).Proto(), declined.Proto()) {
				t.Errorf("got %v", status.Convert(got.err).Proto())
			}
		}
		r.want(2, 1)
	}
}

func TestKeys(t *testing.T) {
	ctx := t.Context()
	r := newRig(t)
	plain, c := newClient(r.dial()), r.client(dogrpc.Deduplicating())
	plain.deposit(ctx, "").wantRun(t, 1)
	plain.deposit(ctx, "").wantRun(t, 2)

	// However a chosen key travels, it names one record.
	const key = "order 7 \"\u00e9\""
	inMetadata := metadata.AppendToOutgoingContext(ctx, "idempotency-key", "k")
	plain.deposit(ctx, key).wantRun(t, 3)
	c.deposit(ctx, key).wantRun(t, 3)
	c.deposit(do.WithKey(ctx, "another"), key).wantRun(t, 3)
	plain.deposit(inMetadata, "").wantRun(t, 4)
	c.deposit(inMetadata, "").wantRun(t, 4)
	c.deposit(do.WithKey(ctx, "k"), "").wantRun(t, 4)

	resultOf(c.Deposit(ctx, &bankpb.DepositRequest{Cents: 6, RequestId: key})).wantError(t, codes.InvalidArgument, do.ErrNotRun, do.ErrKeyReused)
	for _, bad := range [][]string{{"do-attempt", "1 2"}, {"do-attempt", "1 0 0 0 o  "}, {"idempotency-key", ""}, {"idempotency-key", "a", "idempotency-key", "b"}} {
		plain.deposit(metadata.AppendToOutgoingContext(ctx, bad...), "").wantError(t, codes.InvalidArgument, nil)
	}
	plain.deposit(ctx, strings.Repeat("k", 256)).wantError(t, codes.InvalidArgument, nil)
	c.deposit(ctx, "").wantRun(t, 5)
}

func TestKeyField(t *testing.T) {
	byAccount := newClient(newRig(t, dogrpc.KeyField("account", depositName, getAccountName)).dial())
	none := newClient(newRig(t, dogrpc.KeyField("", depositName)).dial())
	for n := range int64(2) {
		byAccount.deposit(t.Context(), "").wantRun(t, 1)
		resultOf(byAccount.GetAccount(t.Context(), &bankpb.GetAccountRequest{Account: "ann"})).wantRun(t, 2)
		none.deposit(t.Context(), "id").wantRun(t, n+1)
	}
}

func TestVersionsThatDisagreeRunACallOnce(t *testing.T) {
	ctx, store := t.Context(), ledger.NewMemory()
	// The client sends a key of its own, and only one replica heeds the request_id.
	noField := dogrpc.KeyField("", depositName)
	with, without := newRigWith(t, dogrpc.UnaryServerInterceptor(store)), newRigWith(t, dogrpc.UnaryServerInterceptor(store, noField))
	with.client(noField).deposit(do.WithKey(ctx, "sent"), "id").wantRun(t, 1)
	without.client(noField).deposit(do.WithKey(ctx, "sent"), "id").wantRun(t, 1)
	without.want(1, 0)

	// Only the server holds the method as retryable.
	r := newRig(t)
	r.loseReplies.Store(1)
	r.client(dogrpc.Deduplicating(), dogrpc.NotRetryable(getAccountName)).get(ctx).wantRun(t, 1)
}

func TestCallersGuardsAndObservers(t *testing.T) {
	var seen []string
	observer := do.WithObserver(do.Observer{
		Call: func(ctx context.Context, call do.CallInfo) (context.Context, func(do.CallResult)) {
			return ctx, func(r do.CallResult) { seen = append(seen, fmt.Sprint("call ", call, " ", r.Attempts, r.Code)) }
		},
	})
	served := make(chan string, 100)
	r := newRig(t,
		do.WithCaller(func(_ context.Context, h http.Header) (string, error) {
			if h.Get("Authorization") == "" {
				return "", errors.New("no token")
			}
			return h.Get("Authorization"), nil
		}),
		do.WithGuard(func(_ context.Context, r do.Request) error {
			if request, _ := r.Args["request"].(*bankpb.DepositRequest); r.Caller == "eve" || r.String() != "bank.Bank.Deposit" || request.GetCents() != 5 {
				return errors.New("no")
			}
			return nil
		}),
		do.WithObserver(do.Observer{Serve: func(ctx context.Context, info do.ServeInfo) (context.Context, func(do.ServeResult)) {
			return ctx, func(r do.ServeResult) { served <- fmt.Sprint(info.CallInfo, " ", r.Status, r.Ran, r.Replayed) }
		}}))
	as := func(name string) *client {
		return r.client(observer, do.WithHeaders(func(_ context.Context, h http.Header) error {
			h.Set("Authorization", name)
			return nil
		}))
	}
	ctx := t.Context()
	as("ann").deposit(ctx, "id").wantRun(t, 1)
	as("bob").deposit(ctx, "id").wantRun(t, 2)
	as("ann").deposit(ctx, "id").wantRun(t, 1)
	as("eve").deposit(ctx, "id").wantError(t, codes.PermissionDenied, do.ErrNotRun)
	plain := newClient(r.dial())
	plain.deposit(ctx, "").wantError(t, codes.Unauthenticated, nil) // leaving out the key is no way past
	if _, err := grpc_health_v1.NewHealthClient(plain.conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}); err != nil {
		t.Errorf("a health check: %v", err)
	}
	for _, want := range []string{"200 true false", "200 true false", "200 false true", "403 false false", "401 false false"} {
		if got := <-served; got != "bank.Bank.Deposit "+want {
			t.Errorf("the server's observer saw %q; want %q", got, want)
		}
	}
	if len(seen) != 4 || seen[3] != "call bank.Bank.Deposit 1forbidden" {
		t.Errorf("the client's observer saw %q", seen)
	}
}

func TestLimitsAndShutdown(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		ctx := t.Context()
		d := dogrpc.NewDeduplicator(ledger.NewMemory(), do.MaxInFlight(1), do.MaxRequestBytes(20))
		r := newRigWith(t, d.Intercept, d.Intercept) // twice is as once
		r.do = func(context.Context, int64) error { time.Sleep(time.Minute); return nil }
		c := r.client()
		c.deposit(ctx, strings.Repeat("k", 20)).wantError(t, codes.InvalidArgument, do.ErrNotRun)
		first := make(chan result, 1)
		go func() { first <- c.deposit(ctx, "") }()
		synctest.Wait()
		c.deposit(ctx, "").wantError(t, codes.ResourceExhausted, do.ErrNotRun, do.ErrOverloaded)
		if err := d.Shutdown(ctx); err != nil || d.Ready() {
			t.Fatalf("after Shutdown: %v, and ready is %t", err, d.Ready())
		}
		(<-first).wantRun(t, 1)
		c.deposit(ctx, "").wantError(t, codes.Unavailable, do.ErrNotRun)
	})
}

func TestHowAMethodCanFail(t *testing.T) {
	for name, c := range map[string]struct {
		fail    func() error
		opt     dogrpc.ServerOption
		code    codes.Code
		class   error
		message string
		runs    int64
	}{
		"a plain error":  {func() error { return errors.New("secret") }, do.LabelKeys(), codes.Unknown, nil, "secret", 1},
		"a hidden error": {func() error { return errors.New("secret") }, do.HideErrors(), codes.Unknown, nil, "hides the text", 1},
		"a wrapped status": {
			func() error { return fmt.Errorf("secret: %w", status.Error(codes.NotFound, "no account")) }, do.HideErrors(), codes.NotFound, nil, "desc = no account", 1,
		},
		"a panic":          {func() error { panic("secret") }, do.WithLogger(slog.New(slog.DiscardHandler)), codes.Internal, do.ErrOutcomeUnknown, "panicked", 1},
		"doubt of its own": {func() error { return fmt.Errorf("card: %w", do.ErrOutcomeUnknown) }, do.LabelKeys(), codes.Unknown, do.ErrOutcomeUnknown, "card", 1},
		"try again":        {func() error { return do.TryAgain(errors.New("busy"), 0) }, do.LabelKeys(), codes.Unavailable, do.ErrNotRun, "busy", 10},
		"a large reply":    {func() error { return nil }, do.MaxReplyBytes(1), codes.Unknown, do.ErrOutcomeUnknown, "MaxReplyBytes", 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.opt)
			r.do = func(context.Context, int64) error { return c.fail() }
			client := r.client(dogrpc.Deduplicating())
			for range 2 {
				got := client.deposit(t.Context(), "id")
				if got.wantError(t, c.code, c.class); !strings.Contains(got.err.Error(), c.message) {
					t.Errorf("%q lacks %q", got.err, c.message)
				}
			}
			if r.runs.Load() != c.runs {
				t.Errorf("%d runs; want %d", r.runs.Load(), c.runs)
			}
		})
	}
}

func TestAMethodThatIsCutOffLeavesDoubt(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.do = func(ctx context.Context, _ int64) error {
			<-ctx.Done()
			return status.FromContextError(ctx.Err()).Err()
		}
		c := r.client(dogrpc.Deduplicating())
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		c.deposit(brief, "id").wantError(t, codes.DeadlineExceeded, do.ErrOutcomeUnknown)
		c.deposit(t.Context(), "id").wantError(t, codes.DeadlineExceeded, do.ErrOutcomeUnknown)
		r.want(2, 1)
	})
}

func TestTransactional(t *testing.T) {
	ctx := t.Context()
	store, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	r := newRigWith(t, dogrpc.UnaryServerInterceptor(store, dogrpc.Transactional(depositName)))
	var kept atomic.Int64
	r.do = func(ctx context.Context, run int64) error {
		var rows int64
		if _, err := ledger.Tx(ctx).ExecContext(ctx, `CREATE TABLE IF NOT EXISTS deposits (n); INSERT INTO deposits VALUES (1)`); err != nil {
			return err
		}
		err := ledger.Tx(ctx).QueryRowContext(ctx, `SELECT count(*) FROM deposits`).Scan(&rows)
		kept.Store(rows)
		return cmp.Or(err, map[int64]error{1: status.Error(codes.Internal, "broke"), 3: status.Error(codes.NotFound, "no account")}[run])
	}
	c := r.client(dogrpc.Deduplicating())
	c.deposit(ctx, "a").wantError(t, codes.Internal, nil) // rolled back, so the key is free
	c.deposit(ctx, "a").wantRun(t, 2)
	c.deposit(ctx, "a").wantRun(t, 2)
	c.deposit(ctx, "b").wantError(t, codes.NotFound, nil) // recorded, without its writes
	c.deposit(ctx, "b").wantError(t, codes.NotFound, nil)
	newClient(r.dial()).deposit(ctx, "").wantRun(t, 4)
	if kept.Load() != 2 {
		t.Errorf("%d deposits were kept; want those of runs 2 and 4", kept.Load())
	}
}

func TestWrongOptionsPanic(t *testing.T) {
	for want, opt := range map[string]dogrpc.ServerOption{
		"has no transactions":  dogrpc.Transactional(depositName),
		"is not the full name": dogrpc.Retryable("Deposit"),
		"is a stream":          dogrpc.Retryable(grpc_health_v1.Health_Watch_FullMethodName),
		"no string field":      dogrpc.KeyField("cents", depositName),
		"named objects":        do.OpenObjects(1, time.Second),
		"do.MaxInFlight":       do.MaxInFlight(0),
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the panic is %q; want %q in it", got, want)
				}
			}()
			dogrpc.UnaryServerInterceptor(ledger.NewMemory(), opt)
		}()
	}
}

func TestAStreamPassesThrough(t *testing.T) {
	c := newRig(t).client(dogrpc.Deduplicating())
	stream, err := grpc_health_v1.NewHealthClient(c.conn).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := stream.Recv(); got.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAMessageThatIsNotProtobufPassesOnlyWithoutAKey(t *testing.T) {
	intercept, info := dogrpc.UnaryServerInterceptor(ledger.NewMemory()), &grpc.UnaryServerInfo{FullMethod: "/raw.Raw/Echo"}
	echo := func(_ context.Context, request any) (any, error) { return request, nil }
	if reply, err := intercept(t.Context(), "text", info, echo); reply != "text" || err != nil {
		t.Errorf("without a key: %v, %v", reply, err)
	}
	keyed := metadata.NewIncomingContext(t.Context(), metadata.Pairs("idempotency-key", "k"))
	if _, err := intercept(keyed, "text", info, echo); status.Code(err) != codes.InvalidArgument {
		t.Errorf("with a key: %v", err)
	}
}
