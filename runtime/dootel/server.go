package dootel

import (
	"context"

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
	name, named := identify(info.CallInfo)
	ctx, span := o.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(named...))
	return ctx, func(r do.ServeResult) {
		ended := withCode(append(named, keyRan.Bool(r.Ran)), r.Code)
		o.arrivals.Add(ctx, 1, metric.WithAttributes(ended...))
		span.SetAttributes(ended...)
		if kind := replayKind(r.Replayed, r.Code); kind != "" {
			o.replays.Add(ctx, 1, metric.WithAttributes(append(named, keyReplay.String(kind))...))
			span.SetAttributes(keyReplay.String(kind))
		}
		if r.Ledger > 0 {
			o.ledger.Record(ctx, r.Ledger.Seconds(), metric.WithAttributes(named...))
		}
		switch r.Code {
		case wire.Stale:
			o.stale.Add(ctx, 1, metric.WithAttributes(named...))
		case wire.Panic, wire.OutcomeUnknown, wire.Unavailable, wire.Overloaded:
			// The other codes are answers of a server that works.
			span.SetStatus(codes.Error, r.Code)
		}
		span.End()
	}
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
