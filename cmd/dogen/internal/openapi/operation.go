package openapi

import (
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/internal/shared/wire"
)

func (w *writer) operation(s shape.Service, m shape.Method) operation {
	args := &schema{Type: objectKind, Others: noOthers}
	for _, p := range m.Params {
		args.add(p.Name, m.Key != nil && m.Key.Path[0] == p.Name, w.schemaOf(p.Type, request))
	}
	results := &schema{Type: objectKind}
	for _, r := range m.Results {
		result := w.schemaOf(r.Type, reply)
		result.Description = paragraphs(markdown(r.Source.Name), result.Description)
		results.add(r.Name, true, result)
	}

	success := &response{
		Description: "The method returned no error.",
		Headers:     refer(wire.HeaderMarker),
		Content:     content{wire.TypeJSON: {results}},
	}
	if m.Policy.ReplayResult {
		success.Headers = refer(wire.HeaderMarker, wire.HeaderReplayed)
	}
	responses := w.failures(s, m)
	responses[http.StatusOK] = success
	return operation{
		ID:          s.Name + "." + m.Name,
		Tags:        []string{s.Name},
		Description: paragraphs(markdown(m.Source.Doc), advice(m)),
		Deprecated:  deprecated(m.Source.Doc) || deprecated(s.Source.Doc),
		Policy:      policyOf(m),
		Parameters:  requestHeaders(s, m),
		RequestBody: requestBody{Required: true, Content: content{wire.TypeJSON: {args}}},
		Responses:   responses,
	}
}

// advice tells a caller without a stub what sending a request again does.
func advice(m shape.Method) string {
	again := "Sent again with the same key, "
	if m.Key != nil {
		again = "Its key is the Go value `" + m.Key.Source.Name + "`, which must not be empty. " + again
	}
	switch p := m.Policy; {
	case !p.UsesLedger():
		return "Sent again, it runs again, which is safe."
	case p.Transactional:
		return again + "it gets the first outcome, or runs if the first attempt was rolled back."
	case p.Retryable:
		return again + "it gets the first outcome, or runs again if that was lost."
	case p.ReplayResult:
		return again + "it gets the first outcome, and does not run again."
	}
	return again + "it is rejected as `replayed`, and does not run again."
}

func policyOf(m shape.Method) policyExtension {
	ms := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
	p, replay := m.Policy, "reject"
	if p.ReplayResult {
		replay = "result"
	}
	key := ""
	if m.Key != nil {
		key = m.Key.Source.Name
	}
	return policyExtension{
		MaxRetries: p.MaxRetries, TimeoutMs: ms(p.Timeout), AttemptTimeoutMs: ms(p.AttemptTimeout),
		BackoffMs: ms(p.Backoff), MaxBackoffMs: ms(p.MaxBackoff),
		Replay: replay, Retryable: p.Retryable, Transactional: p.Transactional, Key: key,
	}
}

func requestHeaders(s shape.Service, m shape.Method) []header {
	var headers []header
	if m.Key == nil {
		headers = append(headers, header{
			Name: wire.HeaderKey, In: "header", Required: m.Policy.UsesLedger(), Schema: &schema{Type: stringKind},
			Description: "Names the call: a new value for each call, such as a UUID, and the same for each of its attempts. From 1 to 255 bytes, quoted or bare.",
		})
	}
	if s.Object {
		headers = append(headers, header{
			Name: wire.HeaderObject, In: "header", Required: true, Schema: &schema{Type: stringKind},
			Description: "The object's name, from 1 to 255 bytes, percent-encoded.",
		})
	}
	if !m.Policy.Retryable {
		headers = append(headers, redoHeaders...)
	}
	return append(headers, header{
		Name: wire.HeaderDeadline, In: "header", Schema: &schema{Type: integerKind, Format: "int64", Minimum: new(int64(1))},
		Description: "The microseconds after which the method's context ends.",
	})
}

// replyHeaders are the headers that mean the same on every reply that has them.
var replyHeaders = map[string]header{
	wire.HeaderMarker: {
		Description: "Marks a dispatcher's reply. One without it came from a proxy, and the method may have run.",
		Required:    true, Schema: &schema{Type: stringKind},
	},
	wire.HeaderReplayed: {
		Description: "Present if this is the stored outcome of an earlier attempt.",
		Schema:      &schema{Type: stringKind, Enum: []string{"true"}},
	},
	"Www-Authenticate": {
		Description: "How the caller can authenticate.",
		Schema:      &schema{Type: stringKind},
	},
	"Retry-After": {
		Description: "The seconds to wait before another attempt.",
		Schema:      &schema{Type: integerKind},
	},
}

func refer(names ...string) map[string]header {
	headers := map[string]header{}
	for _, name := range names {
		headers[name] = header{Ref: "#/components/headers/" + name}
	}
	return headers
}
