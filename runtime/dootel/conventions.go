package dootel

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/dogen/dogen/runtime/do"
)

// other is what OpenTelemetry's conventions call a value outside a known set.
const other = "_OTHER"

// conventions says which of OpenTelemetry's RPC attributes are emitted: those up to
// version 1.37 of its semantic conventions, the stable ones, or both.
type conventions struct{ old, stable bool }

func chosenConventions() conventions {
	var stable, both bool
	for value := range strings.SplitSeq(os.Getenv("OTEL_SEMCONV_STABILITY_OPT_IN"), ",") {
		value = strings.TrimSpace(value)
		stable, both = stable || value == "rpc", both || value == "rpc/dup"
	}
	return conventions{old: both || !stable, stable: both || stable}
}

// identify returns a span's name, and the attributes that everything carries.
// The slice is full, so appending to it copies it.
func (c conventions) identify(info do.CallInfo) (name string, attrs []attribute.KeyValue) {
	method := cmp.Or(info.Method, other)
	name = info.Service + "/" + method
	attrs = make([]attribute.KeyValue, 0, 4)
	if c.old {
		attrs = append(attrs, attribute.String("rpc.system", "dogen"), attribute.String("rpc.service", info.Service))
	}
	if c.stable {
		attrs = append(attrs, attribute.String("rpc.system.name", "dogen"))
		if info.Method != "" {
			method = name // both sets have rpc.method, and the stable form wins, as in otelgrpc
		}
	}
	return name, slices.Clip(append(attrs, attribute.String("rpc.method", method)))
}

// withError adds the class of a failure, if there is one.
func (c conventions) withError(attrs []attribute.KeyValue, class string) []attribute.KeyValue {
	if !c.stable || class == "" {
		return attrs
	}
	return append(attrs, attribute.String("error.type", class))
}
