package dootel_test

import (
	"maps"
	"testing"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dootel"
)

func TestARunIsTimedFromItsStartAcrossExecutions(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		m := &telemetry{reader: sdkmetric.NewManualReader()}
		begin := dootel.Observer(dootel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(m.reader)))).Run
		info := do.RunInfo{Orchestrator: "order", ID: "17", Started: time.Now()}
		for _, status := range []string{"running", "stopped", "succeeded"} {
			end := begin(info)
			time.Sleep(time.Minute)
			end(do.RunResult{Status: status})
		}
		begin(info)
		counts, sums := m.metrics(t)
		want := map[string]int{
			"run.active order": 1, "run.duration order succeeded": 1,
			"run.executions order running": 1, "run.executions order stopped": 1, "run.executions order succeeded": 1,
		}
		if !maps.Equal(counts, want) || sums["run.duration order succeeded"] != 180 {
			t.Errorf("got %v and %v, want %v and 180 seconds", counts, sums, want)
		}
	})
}
