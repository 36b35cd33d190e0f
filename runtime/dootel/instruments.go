package dootel

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/dogen/dogen/internal/shared/wire"
)

type instruments struct {
	calls, attempts, recovered, gaveUp metric.Int64Counter
	arrivals, replays, stale           metric.Int64Counter
	duration, backoff, ledger          metric.Float64Histogram

	activeRuns  metric.Int64UpDownCounter
	executions  metric.Int64Counter
	runDuration metric.Float64Histogram
}

func newInstruments(m metric.Meter) instruments {
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := m.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		if err != nil {
			otel.Handle(err)
			return noop.Int64Counter{}
		}
		return c
	}
	histogram := func(name, description string, bounds ...float64) metric.Float64Histogram {
		h, err := m.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...))
		if err != nil {
			otel.Handle(err)
			return noop.Float64Histogram{}
		}
		return h
	}
	seconds := func(name, description string) metric.Float64Histogram {
		// The SDK's own buckets suit milliseconds.
		return histogram(name, description, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60)
	}
	activeRuns, err := m.Int64UpDownCounter("dogen.run.active", metric.WithUnit("{run}"), metric.WithDescription("Runs that this process is executing."))
	if err != nil {
		otel.Handle(err)
		activeRuns = noop.Int64UpDownCounter{}
	}
	return instruments{
		calls:     counter("dogen.client.calls", "{call}", "Calls, however many attempts each took."),
		attempts:  counter("dogen.client.attempts", "{attempt}", "Attempts, first ones included."),
		recovered: counter("dogen.client.recovered", "{call}", "Calls that got the method's outcome after a failed attempt."),
		gaveUp:    counter("dogen.client.gave_up", "{call}", "Calls that ran out of retries, time or budget."),
		duration:  seconds("dogen.client.duration", "The time of a whole call."),
		backoff:   seconds("dogen.client.backoff", "The time that a retried call spent between attempts."),
		arrivals:  counter("dogen.server.attempts", "{attempt}", "Attempts that arrived."),
		replays:   counter("dogen.server.replays", "{attempt}", "Attempts that the ledger knew, and kept from running the method."),
		stale:     counter("dogen.server.stale", "{attempt}", "Attempts refused because the ledger cannot speak for their time."),
		ledger:    seconds("dogen.server.ledger.duration", "The time that an attempt spent in the ledger."),

		activeRuns:  activeRuns,
		executions:  counter("dogen.run.executions", "{execution}", "Executions of runs that have ended."),
		runDuration: histogram("dogen.run.duration", "The time from a run's start to its end.", .01, .1, 1, 10, 60, 600, 3600, 6*3600, 86400, 7*86400, 30*86400),
	}
}

const (
	keyOutcome  = attribute.Key("dogen.outcome")
	keyCode     = attribute.Key("dogen.code")
	keyGaveUp   = attribute.Key("dogen.gave_up")
	keyAttempt  = attribute.Key("dogen.attempt")
	keyAttempts = attribute.Key("dogen.attempts")
	keyBackoff  = attribute.Key("dogen.backoff")
	keyReplay   = attribute.Key("dogen.replay")
	keyTicket   = attribute.Key("dogen.ticket")
	keyRan      = attribute.Key("dogen.ran")

	keyOrchestrator = attribute.Key("dogen.orchestrator")
	keyStatus       = attribute.Key("dogen.status")
)

// withCode adds a problem's code, if there is one. A peer cannot invent labels.
func withCode(attrs []attribute.KeyValue, code string) []attribute.KeyValue {
	if code == "" {
		return attrs
	}
	if _, known := wire.Statuses[code]; !known {
		code = other
	}
	return append(attrs, keyCode.String(code))
}
