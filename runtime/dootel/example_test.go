package dootel_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dootel"
	"github.com/dogen/dogen/runtime/ledger"
)

func ExampleObserver() {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	traced := do.WithObserver(dootel.Observer(dootel.WithTracerProvider(provider)))
	server := httptest.NewServer(NewTillDispatcher(till{}, ledger.NewMemory(), traced))
	client := NewTillClient(do.HTTP(server.URL, traced))

	fmt.Println(client.Call(context.Background(), "Pay", &payArgs{Card: "4242"}))
	server.Close()
	for _, span := range spans.Started() {
		fmt.Println(span.SpanKind(), span.Name())
	}
	// Output:
	// <nil>
	// internal shop.Till/Pay
	// client shop.Till/Pay attempt
	// server shop.Till/Pay
}

// An observer of your own, and the log, work beside this package's.
func Example_ownObserver() {
	server := httptest.NewServer(NewTillDispatcher(till{}, ledger.NewMemory()))
	defer server.Close()

	counting := do.Observer{
		Call: func(ctx context.Context, call do.CallInfo) (context.Context, func(do.CallResult)) {
			return ctx, func(r do.CallResult) { fmt.Println(call, "took", r.Attempts, "attempt") }
		},
	}
	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	transport := do.HTTP(server.URL, do.WithObserver(counting), do.WithLogger(logger))

	if err := NewTillClient(transport).Call(context.Background(), "Pay", &payArgs{Card: "4242"}); err != nil {
		fmt.Println(err)
	}
	// Output: shop.Till.Pay took 1 attempt
}
