package dootel_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
)

// conventional returns the attributes that are OpenTelemetry's and not dogen's own.
func conventional(attrs []attribute.KeyValue) string {
	var pairs []string
	for _, a := range attrs {
		if !strings.HasPrefix(string(a.Key), "dogen.") {
			pairs = append(pairs, string(a.Key)+"="+a.Value.Emit())
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, " ")
}

func TestTheEnvironmentChoosesTheConventions(t *testing.T) {
	const (
		old    = "rpc.method=Pay rpc.service=shop.Till rpc.system=dogen"
		stable = "error.type=method_error rpc.method=shop.Till/Pay rpc.system.name=dogen"
		both   = "error.type=method_error rpc.method=shop.Till/Pay rpc.service=shop.Till rpc.system.name=dogen rpc.system=dogen"
	)
	for optIn, want := range map[string]string{"": old, "http,database/dup": old, "rpc": stable, "http, rpc": stable, "rpc/dup": both, "rpc/dup,rpc": both} {
		t.Setenv("OTEL_SEMCONV_STABILITY_OPT_IN", optIn)
		m := newTelemetry()
		client := NewTillClient(do.InProcess(NewTillDispatcher(till{}, ledger.NewMemory(), m.observe), m.observe))
		if client.Call(t.Context(), "Pay", &payArgs{Card: "secret-declined"}) == nil {
			t.Fatal("the call succeeded")
		}
		var got []string
		for _, span := range m.spans.GetSpans() {
			got = append(got, conventional(span.Attributes))
		}
		var collected metricdata.ResourceMetrics
		if err := m.reader.Collect(t.Context(), &collected); err != nil {
			t.Fatal(err)
		}
		for _, metric := range collected.ScopeMetrics[0].Metrics {
			if sum, ok := metric.Data.(metricdata.Sum[int64]); ok {
				got = append(got, conventional(sum.DataPoints[0].Attributes.ToSlice()))
			}
		}
		if !slices.Equal(got, slices.Repeat([]string{want}, 6)) {
			t.Errorf("with %q, three spans and three counters have %q; want %q", optIn, got, want)
		}
	}
}

func TestAServerSpanFailsOnA500(t *testing.T) {
	for status, want := range map[int]string{200: "server", 402: "server", 500: "server 500", 503: "server 503"} {
		m := newTelemetry()
		handler := do.Middleware(ledger.NewMemory(), do.ReplayResult(), m.observe)(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		for range 2 { // the second is a replay
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/charges", nil)
			request.Header.Set("Idempotency-Key", "k")
			handler.ServeHTTP(httptest.NewRecorder(), request)
		}
		if got, _ := m.tree(); !slices.Equal(got, []string{want, want}) {
			t.Errorf("a handler's %d gives %q; want %q twice", status, got, want)
		}
	}

	m := newTelemetry()
	client := NewTillClient(do.InProcess(NewTillDispatcher(till{}, ledger.NewMemory(), m.observe)))
	err := client.Call(t.Context(), "Pay", &payArgs{Card: "secret-declined"})
	if got, _ := m.tree(); !slices.Equal(got, []string{"server method_error"}) {
		t.Errorf("the undeclared error %q gives %q", err, got)
	}
}
