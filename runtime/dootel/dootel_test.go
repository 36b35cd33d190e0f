package dootel_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/dootel"
	"github.com/dogen/dogen/runtime/dotest"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/stub"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// telemetry is the SDK with its in-memory exporters.
type telemetry struct {
	spans   *tracetest.InMemoryExporter
	traces  *sdktrace.TracerProvider
	reader  *sdkmetric.ManualReader
	observe do.Option
}

func newTelemetry(opts ...dootel.Option) *telemetry {
	m := &telemetry{spans: tracetest.NewInMemoryExporter(), reader: sdkmetric.NewManualReader()}
	m.traces = sdktrace.NewTracerProvider(sdktrace.WithSyncer(m.spans))
	m.observe = do.WithObserver(dootel.Observer(append(opts,
		dootel.WithTracerProvider(m.traces), dootel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(m.reader))))...))
	return m
}

// metrics returns each series' count, and each histogram's sum, by the metric's
// name and the values of dogen's own labels.
func (m *telemetry) metrics(t *testing.T) (counts map[string]int, sums map[string]float64) {
	t.Helper()
	var collected metricdata.ResourceMetrics
	if err := m.reader.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	counts, sums = map[string]int{}, map[string]float64{}
	for _, metric := range collected.ScopeMetrics[0].Metrics {
		series := func(labels attribute.Set) string {
			name := strings.TrimPrefix(metric.Name, "dogen.")
			for _, label := range labels.ToSlice() {
				if !strings.HasPrefix(string(label.Key), "rpc.") {
					name += " " + label.Value.Emit()
				}
			}
			return name
		}
		switch data := metric.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				counts[series(p.Attributes)] += int(p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				counts[series(p.Attributes)] += int(p.Count)
				sums[series(p.Attributes)] += p.Sum
			}
		}
	}
	return counts, sums
}

// tree returns each span as the path of kinds that leads to it, with its status.
func (m *telemetry) tree() (paths []string, traces int) {
	byID, ids := map[trace.SpanID]tracetest.SpanStub{}, map[trace.TraceID]bool{}
	for _, span := range m.spans.GetSpans() {
		byID[span.SpanContext.SpanID()], ids[span.SpanContext.TraceID()] = span, true
	}
	for _, span := range byID {
		path := span.SpanKind.String()
		if span.Status.Code == codes.Error {
			path += " " + span.Status.Description
		}
		for parent, ok := byID[span.Parent.SpanID()]; ok; parent, ok = byID[parent.Parent.SpanID()] {
			path = parent.SpanKind.String() + "/" + path
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return paths, len(ids)
}

func TestOneTraceAcrossStubAndDispatcher(t *testing.T) {
	m := newTelemetry()
	dispatcher := NewTillDispatcher(till{}, ledger.NewMemory(), m.observe)
	var arrivals atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if arrivals.Add(1) <= 2 {
			dispatcher.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler) // the reply is lost
		}
		dispatcher.ServeHTTP(w, r)
	}))
	err := NewTillClient(do.HTTP(server.URL, m.observe)).Call(t.Context(), "Pay", &payArgs{})
	server.Close()
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"internal", "internal/client", "internal/client outcome_unknown", "internal/client outcome_unknown",
		"internal/client/server", "internal/client/server", "internal/client/server",
	}
	if got, traces := m.tree(); traces != 1 || !slices.Equal(got, want) {
		t.Errorf("%d traces with spans %q, want one with %q", traces, got, want)
	}
	counts, _ := m.metrics(t)
	for series, want := range map[string]int{
		"client.calls ok": 1, "client.attempts ok": 1, "client.attempts outcome_unknown": 2, "client.recovered": 1,
		"server.attempts true": 1, "server.attempts false": 2, "server.replays result": 2,
	} {
		if counts[series] != want {
			t.Errorf("%s is %d, want %d", series, counts[series], want)
		}
	}
}

// slowLedger takes 3ms over each claim.
type slowLedger struct{ ledger.Ledger }

func (l slowLedger) Claim(ctx context.Context, c ledger.Claim) (ledger.Record, error) {
	time.Sleep(3 * time.Millisecond)
	return l.Ledger.Claim(ctx, c)
}

func TestCounts(t *testing.T) {
	for _, test := range []struct {
		name, method, card string
		faults             []dotest.Fault
		budget             int
		want               map[string]int
	}{
		{name: "success", method: "Pay", want: map[string]int{
			"client.calls ok": 1, "client.duration ok": 1, "client.attempts ok": 1, "server.attempts true": 1, "server.ledger.duration": 1,
		}},
		{name: "the method's error after a retry", method: "Pay", card: "secret-declined", faults: []dotest.Fault{dotest.Refuse}, want: map[string]int{
			"client.calls method_error method_error": 1, "client.duration method_error method_error": 1, "client.recovered": 1, "client.backoff": 1,
			"client.attempts not_run": 1, "client.attempts method_error method_error": 1,
			"server.attempts method_error true": 1, "server.ledger.duration": 1,
		}},
		{name: "a rejected replay", method: "Tip", faults: []dotest.Fault{dotest.LoseReply}, want: map[string]int{
			"client.calls replayed outcome_unknown": 1, "client.duration replayed outcome_unknown": 1, "client.backoff": 1,
			"client.attempts outcome_unknown": 1, "client.attempts replayed outcome_unknown": 1,
			"server.attempts true": 1, "server.attempts replayed false": 1, "server.replays reject": 1, "server.ledger.duration": 2,
		}},
		{name: "a restart", method: "Tip", faults: []dotest.Fault{dotest.Restart}, want: map[string]int{
			"client.calls stale outcome_unknown": 1, "client.duration stale outcome_unknown": 1, "client.backoff": 1,
			"client.attempts outcome_unknown": 1, "client.attempts stale not_run": 1,
			"server.attempts true": 1, "server.attempts stale false": 1, "server.stale": 1, "server.ledger.duration": 2,
		}},
		{name: "an outage", method: "Pay", faults: slices.Repeat([]dotest.Fault{dotest.Refuse}, 5), want: map[string]int{
			"client.calls not_run": 1, "client.duration not_run": 1, "client.backoff": 1, "client.attempts not_run": 5, "client.gave_up retries": 1,
		}},
		{name: "a spent budget", method: "Pay", budget: 1, faults: slices.Repeat([]dotest.Fault{dotest.Refuse}, 5), want: map[string]int{
			"client.calls not_run": 1, "client.duration not_run": 1, "client.backoff": 1, "client.attempts not_run": 2, "client.gave_up budget": 1,
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			fakeclock.Test(t, func(t *testing.T) {
				m := newTelemetry()
				opts := []do.TransportOption{m.observe}
				if test.budget > 0 {
					opts = append(opts, do.RetryBudget(test.budget, time.Hour))
				}
				link := dotest.NewLink(func() *do.Dispatcher { return NewTillDispatcher(till{}, slowLedger{ledger.NewMemory()}, m.observe) }, opts...)
				link.Inject(test.faults...)
				time.Sleep(time.Second) // past the ledger's horizon
				began := time.Now()
				_ = NewTillClient(link.Transport()).Call(t.Context(), test.method, &payArgs{Card: test.card})

				counts, sums := m.metrics(t)
				if !maps.Equal(counts, test.want) {
					t.Errorf("counts are\n%v, want\n%v", counts, test.want)
				}
				// In the bubble only the ledger and the backoff take time, and a restart a microsecond.
				inLedger := time.Duration(test.want["server.ledger.duration"]) * 3 * time.Millisecond
				for series, want := range map[string]time.Duration{"server.ledger.duration": inLedger, "client.backoff": time.Since(began) - inLedger} {
					if math.Abs(sums[series]-want.Seconds()) > 2e-6 {
						t.Errorf("%s sums to %vs, want %v", series, sums[series], want)
					}
				}
			})
		})
	}
}

func TestNothingPrivateIsRecorded(t *testing.T) {
	m := newTelemetry()
	open := func(context.Context, string) (till, error) { return till{}, nil }
	objects := stub.NewObjects(tillService, tillHandlers, open, ledger.NewMemory(), []do.ServerOption{m.observe, do.WithLogger(slog.New(slog.DiscardHandler))})
	client := stub.NewNamespace(do.InProcess(objects, m.observe), tillService, nil).GetByName("secret-object", nil)
	for _, card := range []string{"secret-good", "secret-declined", "secret-panic"} {
		_ = client.Call(do.WithKey(t.Context(), card), "Pay", &payArgs{Card: card})
	}
	objects.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/secret-service/secret-method", nil))
	if err := objects.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	liar := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(wire.HeaderMarker, "1")
		http.Error(w, `{"code":"secret-code"}`, http.StatusTeapot)
	}))
	defer liar.Close()
	_ = NewTillClient(do.HTTP(liar.URL, m.observe)).Call(t.Context(), "Pay", &payArgs{})

	var collected metricdata.ResourceMetrics
	if err := m.reader.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	all := fmt.Sprintf("%+v", collected.ScopeMetrics)
	for _, span := range m.spans.GetSpans() {
		all += fmt.Sprintln(span.Name, span.Attributes, span.Events, span.Status)
	}
	if strings.Contains(all, "secret") || !strings.Contains(all, "shop.Till/_OTHER") || !strings.Contains(all, "panic") {
		t.Errorf("the telemetry is\n%s", all)
	}
	if counts, _ := m.metrics(t); counts["client.calls _OTHER outcome_unknown"] != 1 {
		t.Errorf("an unknown code is not counted as such: %v", counts)
	}
}

func TestParentOfAServerSpan(t *testing.T) {
	for _, test := range []struct {
		name       string
		middleware bool
		opts       []dootel.Option
		want       string
	}{
		{name: "middleware that joined the trace", middleware: true, want: "internal/client/consumer/server"},
		{name: "no propagation", opts: []dootel.Option{dootel.WithPropagator(propagation.NewCompositeTextMapPropagator())}, want: "server"},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := newTelemetry(test.opts...)
			dispatcher := NewTillDispatcher(till{}, ledger.NewMemory(), m.observe)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if test.middleware {
					ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
					ctx, span := m.traces.Tracer("").Start(ctx, "middleware", trace.WithSpanKind(trace.SpanKindConsumer))
					defer span.End()
					r = r.WithContext(ctx)
				}
				dispatcher.ServeHTTP(w, r)
			}))
			err := NewTillClient(do.HTTP(server.URL, m.observe)).Call(t.Context(), "Pay", &payArgs{})
			server.Close()
			if got, _ := m.tree(); err != nil || !slices.Contains(got, test.want) {
				t.Errorf("spans %q and error %v, want a span %q", got, err, test.want)
			}
		})
	}
}

func TestAProxysErrorIsNoRecovery(t *testing.T) {
	m := newTelemetry()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer proxy.Close()
	client := http.Client{Transport: do.RoundTripper(nil, m.observe, do.MaxRetries(1), do.Backoff(time.Millisecond, time.Millisecond))}
	response, err := client.Get(proxy.URL)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if counts, _ := m.metrics(t); counts["client.calls outcome_unknown"] != 1 || counts["client.attempts outcome_unknown"] != 2 || counts["client.recovered"] != 0 {
		t.Errorf("counts are %v", counts)
	}
}

func TestTicketsGoIntoSpansOnlyByOption(t *testing.T) {
	for _, opts := range [][]dootel.Option{nil, {dootel.WithTickets()}} {
		m := newTelemetry(opts...)
		link := dotest.NewLink(func() *do.Dispatcher { return NewTillDispatcher(till{}, ledger.NewMemory()) }, m.observe)
		link.Inject(dotest.LoseReply)
		ticket := attribute.String("dogen.ticket", string(do.TicketOf(NewTillClient(link.Transport()).Call(t.Context(), "Tip", &payArgs{}))))
		found := slices.ContainsFunc(m.spans.GetSpans(), func(s tracetest.SpanStub) bool { return slices.Contains(s.Attributes, ticket) })
		if found != (opts != nil) {
			t.Errorf("with %d options, a span has the ticket: %v", len(opts), found)
		}
	}
}
