package openapi

import (
	"slices"

	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/internal/shared/wire"
)

// settleOperation describes the request that settles a call to m. Its answers are
// those of a replay of the call.
func (w *writer) settleOperation(s shape.Service, m shape.Method) operation {
	op := w.operation(s, m)
	op.ID += ".settle"
	op.Description = "Finds out what became of a call to `" + m.Name + "` whose outcome is unknown, and never runs it. " +
		"The answer is the call's stored outcome, `not_run`, `in_progress`, or `outcome_unknown` with a `reason`. Any other says nothing about the call."
	op.Policy.Retryable, op.Policy.Transactional, op.Policy.Key = true, false, ""
	op.Parameters = slices.DeleteFunc(op.Parameters, func(h header) bool { return h.Name != wire.HeaderObject && h.Name != wire.HeaderDeadline })
	op.RequestBody.Content = content{wire.TypeJSON: {&schema{Ref: w.schemas.get(settleRequest, "Settle-Request")}}}
	return op
}

// settleRequest returns the schema of [wire.SettleRequest].
func settleRequest() *schema {
	r := &schema{Type: objectKind, Others: noOthers, Description: "Names a call, by `key` and `since` or else by `ticket`."}
	r.add("key", false, &schema{Type: stringKind, Description: "The call's idempotency key."})
	r.add("since", false, &schema{Type: stringKind, Format: "date-time", Description: "A time no later than the call's first send."})
	r.add("redo", false, &schema{Type: integerKind, Description: "With `key`, the `Do-Redo` of the call, if it had one."})
	r.add("ticket", false, &schema{Type: stringKind, Description: "The ticket that a stub gave for the call."})
	r.add("caller", false, &schema{Type: stringKind, Description: "Who made the call. A server that tells callers apart requires it."})
	return r
}

// redoHeaders make a call that was settled as not run, after all.
var redoHeaders = []header{
	{
		Name: wire.HeaderRedo, In: "header", Schema: &schema{Type: integerKind, Minimum: new(int64(1))},
		Description: "Lets a call that was settled as `not_run` run once after all. It is one more than that answer's `redo`, and needs `Do-Stamp`.",
	},
	{
		Name: wire.HeaderStamp, In: "header", Schema: &schema{Type: integerKind, Format: "int64", Minimum: new(int64(1))},
		Description: "With `Do-Redo`, the `since` of the settle, in microseconds since 1970. Leave it out of any other request.",
	},
}
