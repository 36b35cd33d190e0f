package openapi

import (
	"net/http"

	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/internal/shared/wire"
)

// streamOperation describes a call to a method with a stream. Bytes are described without
// frames, which is the form that any HTTP client can use.
func (w *writer) streamOperation(s shape.Service, m shape.Method) operation {
	op := w.operation(s, m)
	binary := content{wire.TypeBytes: {&schema{Type: stringKind, Format: "binary"}}}
	if m.In != nil {
		if len(m.Params) > 0 {
			op.Parameters = append(op.Parameters, header{
				Name: wire.HeaderArgs, In: "header", Required: m.Key != nil, Description: "The other arguments.", Content: op.RequestBody.Content,
			})
		}
		op.RequestBody.Content = binary
		op.Description = paragraphs(op.Description, "The body is an upload. A key stands for the other arguments only, so other bytes need another key.")
	}
	success := op.Responses[http.StatusOK]
	switch {
	case m.Out == nil:
	case m.Out.Item == nil:
		if len(m.Results) > 0 {
			success.Headers[wire.HeaderResults] = header{Description: "The other results.", Required: true, Content: success.Content}
		}
		success.Description, success.Content = "A stream of bytes. If it fails, the connection breaks.", binary
	default:
		first := success.Content[wire.TypeJSON].Schema
		first.Description = "The first line, with the other results."
		frame := func(name, description string, value *schema) *schema {
			line := &schema{Type: objectKind, Description: description}
			line.add(name, true, value)
			return line
		}
		success.Description = "A stream of items, as lines of JSON. The schema is that of one line, and an empty line means nothing. " +
			"A stream that stops before `end` or `error` was cut."
		success.Content = content{wire.TypeStream: {&schema{AnyOf: []*schema{
			first,
			frame("item", "One item.", w.schemaOf(m.Out.Item, reply)),
			frame("end", "The last line of a whole stream.", &schema{Type: booleanKind}),
			frame("error", "The last line of a stream that failed, with a problem document.", &schema{Type: objectKind}),
		}}}}
	}
	return op
}
