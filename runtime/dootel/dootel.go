// Package dootel reports dogen's calls to OpenTelemetry: a span for each call,
// each attempt and each arrival at a server, all in one trace, and metrics in
// which a call counts once however many attempts it took.
//
// It records no argument, key, object name, header or error text, unless
// [WithTickets] is given.
//
// As in OpenTelemetry's own libraries, the environment variable
// OTEL_SEMCONV_STABILITY_OPT_IN chooses the RPC attributes: "rpc" gives the stable
// ones, "rpc/dup" both sets, and the default is the older ones.
package dootel

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/dogen/dogen/runtime/do"
)

const scopeName = "github.com/dogen/dogen/runtime/dootel"

// An Option configures [Observer].
type Option interface{ apply(*config) }

type config struct {
	traces     trace.TracerProvider
	metrics    metric.MeterProvider
	propagator propagation.TextMapPropagator
	tickets    bool
}

type option func(*config)

func (o option) apply(c *config) { o(c) }

// WithTracerProvider sets where spans go. The default is the global provider.
func WithTracerProvider(p trace.TracerProvider) Option {
	return option(func(c *config) { c.traces = p })
}

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(p metric.MeterProvider) Option {
	return option(func(c *config) { c.metrics = p })
}

// WithPropagator sets how a trace travels in headers. The default is the global
// propagator, and W3C Trace Context while that one carries nothing.
func WithPropagator(p propagation.TextMapPropagator) Option {
	return option(func(c *config) { c.propagator = p })
}

// WithTickets puts the ticket of a call whose outcome is unknown on its span, as
// dogen.ticket. A ticket holds the call's key and its object's name.
func WithTickets() Option { return option(func(c *config) { c.tickets = true }) }

// Observer returns an observer for [do.WithObserver] and flow.WithObserver. One
// serves any number of transports, servers and engines. An instrument that cannot be
// made is reported to [otel.Handle], and calls go on without it.
func Observer(opts ...Option) do.Observer {
	var c config
	for _, opt := range opts {
		opt.apply(&c)
	}
	if c.traces == nil {
		c.traces = otel.GetTracerProvider()
	}
	if c.metrics == nil {
		c.metrics = otel.GetMeterProvider()
	}
	o := &observer{
		tracer:      c.traces.Tracer(scopeName),
		instruments: newInstruments(c.metrics.Meter(scopeName)),
		chosen:      c.propagator,
		tickets:     c.tickets,
		conventions: chosenConventions(),
	}
	return do.Observer{Call: o.call, Attempt: o.attempt, Serve: o.serve, Run: o.run}
}

type observer struct {
	instruments
	conventions
	tracer  trace.Tracer
	chosen  propagation.TextMapPropagator
	tickets bool
}

// propagator asks for the global one each time, since a program may set it
// after making its transports. Unset, it would split every trace in two.
func (o *observer) propagator() propagation.TextMapPropagator {
	if o.chosen != nil {
		return o.chosen
	}
	if global := otel.GetTextMapPropagator(); len(global.Fields()) > 0 {
		return global
	}
	return propagation.TraceContext{}
}
