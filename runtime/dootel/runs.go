package dootel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/dogen/dogen/runtime/do"
)

func (o *observer) run(info do.RunInfo) func(do.RunResult) {
	ctx, orchestrator := context.Background(), keyOrchestrator.String(info.Orchestrator)
	o.activeRuns.Add(ctx, 1, metric.WithAttributes(orchestrator))
	return func(r do.RunResult) {
		o.activeRuns.Add(ctx, -1, metric.WithAttributes(orchestrator))
		labels := metric.WithAttributes(orchestrator, keyStatus.String(r.Status))
		o.executions.Add(ctx, 1, labels)
		if r.Status == "succeeded" || r.Status == "failed" {
			o.runDuration.Record(ctx, time.Since(info.Started).Seconds(), labels)
		}
	}
}
