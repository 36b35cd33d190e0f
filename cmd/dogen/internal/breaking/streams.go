package breaking

import (
	"fmt"

	"github.com/dogen/dogen/internal/gen/shape"
)

// streams compares the streams of a method, and reports whether it has the same kinds.
func (m *method) streams() (same bool) {
	before, after := streamsOf(m.old), streamsOf(m.now)
	if before != after {
		m.report(Finding{
			Rule: "stream-changed", Change: fmt.Sprintf("%s had %s, and has %s", m.now.Name, before, after), Harms: []Party{OldCallers, NewCallers},
			How:     "each version refuses the other's calls, or runs them and gives a reply that the caller cannot read",
			SafeWay: "add a method with the new streams, and remove this one once it has no callers",
		}, m.name, m.at)
	} else if out := m.old.Out; out != nil && out.Item != nil {
		w := &walk{comparison: m.comparison, affects: m.name}
		w.types(out.Item, m.now.Out.Item, "an item of the stream", m.within(m.at, out.Source, m.now.Out.Source))
	}
	return before == after
}

func streamsOf(m shape.Method) string {
	if m.Out == nil {
		return either(m.In == nil, "no stream", "an upload")
	}
	return when(m.In != nil, "an upload and ") + "a result stream of " + either(m.Out.Item == nil, "bytes", "items")
}
