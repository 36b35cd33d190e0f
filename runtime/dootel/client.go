package dootel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
)

// How a call or an attempt ended.
const (
	outcomeOK      = "ok"
	outcomeMethod  = "method_error"
	outcomeNotRun  = "not_run"
	outcomeUnknown = "outcome_unknown"
)

// lastOutcome is the context key of a *string, through which a call learns how
// its last attempt ended.
type lastOutcome struct{ *observer }

func (o *observer) call(ctx context.Context, info do.CallInfo) (context.Context, func(do.CallResult)) {
	began := time.Now()
	name, named := o.identify(info)
	last := outcomeOK
	ctx, span := o.tracer.Start(context.WithValue(ctx, lastOutcome{o}, &last), name, trace.WithAttributes(named...))
	return ctx, func(r do.CallResult) {
		outcome := callOutcome(r.Err, last)
		ended := o.withError(withCode(append(named, keyOutcome.String(outcome)), r.Code), errorType(outcome))
		o.calls.Add(ctx, 1, metric.WithAttributes(ended...))
		o.duration.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(ended...))
		if r.Attempts > 1 || r.Backoff > 0 {
			o.backoff.Record(ctx, r.Backoff.Seconds(), metric.WithAttributes(named...))
		}
		if r.Attempts > 1 && (outcome == outcomeOK || outcome == outcomeMethod) {
			o.recovered.Add(ctx, 1, metric.WithAttributes(named...))
		}
		if o.tickets && outcome == outcomeUnknown {
			if ticket := do.TicketOf(r.Err); ticket != "" {
				span.SetAttributes(keyTicket.String(string(ticket)))
			}
		}
		if r.GaveUp != "" {
			o.gaveUp.Add(ctx, 1, metric.WithAttributes(append(named, keyGaveUp.String(r.GaveUp))...))
			span.SetAttributes(keyGaveUp.String(r.GaveUp))
		}
		span.SetAttributes(append(ended, keyAttempts.Int(r.Attempts), keyBackoff.Float64(r.Backoff.Seconds()))...)
		finish(span, outcome)
	}
}

func callOutcome(err error, last string) string {
	switch {
	case err == nil:
		return last // a RoundTripper hands on a proxy's 502 with no error
	case errors.Is(err, do.ErrOutcomeUnknown):
		return outcomeUnknown
	case errors.Is(err, do.ErrNotRun):
		return outcomeNotRun
	}
	return outcomeMethod
}

func (o *observer) attempt(ctx context.Context, info do.AttemptInfo) (context.Context, func(do.AttemptResult)) {
	name, named := o.identify(info.CallInfo)
	ctx, span := o.tracer.Start(ctx, name+" attempt", trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(append(named, keyAttempt.Int(info.Number), keyBackoff.Float64(info.Backoff.Seconds()))...))
	o.propagator().Inject(ctx, propagation.HeaderCarrier(info.Header))
	return ctx, func(r do.AttemptResult) {
		outcome := attemptOutcome(r)
		if last, ok := ctx.Value(lastOutcome{o}).(*string); ok {
			*last = outcome
		}
		ended := o.withError(withCode(append(named, keyOutcome.String(outcome)), r.Code), errorType(outcome))
		o.attempts.Add(ctx, 1, metric.WithAttributes(ended...))
		span.SetAttributes(ended...)
		if kind := replayKind(r.Replayed, r.Code); kind != "" {
			span.SetAttributes(keyReplay.String(kind))
		}
		finish(span, outcome)
	}
}

func attemptOutcome(r do.AttemptResult) string {
	switch {
	case r.InDoubt:
		return outcomeUnknown
	case r.Code == wire.MethodError:
		return outcomeMethod
	case r.Err != nil:
		return outcomeNotRun
	}
	return outcomeOK
}

func errorType(outcome string) string {
	if outcome == outcomeOK {
		return ""
	}
	return outcome
}

// finish ends a span without the error's text, which may quote arguments.
func finish(span trace.Span, outcome string) {
	if outcome != outcomeOK {
		span.SetStatus(codes.Error, outcome)
	}
	span.End()
}
