package vet

import (
	"fmt"
	"go/types"
	"strings"
)

// checkOrchestrators reports, at the orchestrator's own line, whatever may go
// differently when it is replayed.
func (c *checker) checkOrchestrators() {
	for _, decl := range c.orchestrators {
		name := decl.Name.Name
		for _, u := range c.scanOf(c.info.Defs[decl.Name].(*types.Func)).uses {
			for _, e := range c.effectsOf(u) {
				text := effectText[e.Kind]
				c.findf(u.pos, fmt.Sprint("determinism/", int(e.Kind)), "orchestrator %s %s (%s); %s", name, text.does, strings.Join(e.Chain, " -> "), text.instead)
			}
		}
		for _, s := range c.sitesIn(decl) {
			if p := s.Method.Policy; s.callback == nil && !s.InStep && !p.Retryable && !p.ReplayResult {
				c.findf(s.pos, "step", "orchestrator %s calls %v, which is neither retryable nor replay=result, so after a crash "+
					"during this step its outcome is lost; give %s //do:retry replay=result, or //do:retryable if it is idempotent", name, s.send, s.Method.Name)
			}
		}
	}
}
