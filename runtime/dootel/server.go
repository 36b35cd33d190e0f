package dootel

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
)

func (o *observer) serve(ctx context.Context, info do.ServeInfo) (context.Context, func(do.ServeResult)) {
	local := trace.SpanFromContext(ctx)
	ctx = o.propagator().Extract(ctx, propagation.HeaderCarrier(info.Header))
	if c := local.SpanContext(); c.IsValid() && c.TraceID() == trace.SpanContextFromContext(ctx).TraceID() {
		// Middleware has joined the caller's trace already, so its span is the parent.
		ctx = trace.ContextWithSpan(ctx, local)
	}
	name, named := o.identify(info.CallInfo)
	ctx, span := o.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(named...))
	return ctx, func(r do.ServeResult) {
		fault := serverFault(r)
		ended := o.withError(withCode(append(named, keyRan.Bool(r.Ran)), r.Code), fault)
		o.arrivals.Add(ctx, 1, metric.WithAttributes(ended...))
		span.SetAttributes(ended...)
		if kind := replayKind(r.Replayed, r.Code); kind != "" {
			o.replays.Add(ctx, 1, metric.WithAttributes(append(named, keyReplay.String(kind))...))
			span.SetAttributes(keyReplay.String(kind))
		}
		if r.Ledger > 0 {
			o.ledger.Record(ctx, r.Ledger.Seconds(), metric.WithAttributes(named...))
		}
		if r.Code == wire.Stale {
			o.stale.Add(ctx, 1, metric.WithAttributes(named...))
		}
		if fault != "" {
			span.SetStatus(codes.Error, fault)
		}
		span.End()
	}
}

// serverFault names what went wrong at a server: by the problem's code, or else by a
// handler's own status. It is empty for the answers of a server that works.
func serverFault(r do.ServeResult) string {
	if r.Status < http.StatusInternalServerError && r.Code != wire.Overloaded {
		return ""
	}
	return cmp.Or(r.Code, strconv.Itoa(r.Status))
}

// replayKind says what a second arrival got, and is empty for any other attempt.
func replayKind(stored bool, code string) string {
	switch {
	case stored:
		return "result"
	case code == wire.Replayed:
		return "reject"
	}
	return ""
}
