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
				if int(e.Kind) < len(effectText) {
					text := effectText[e.Kind]
					c.findf(u.pos, fmt.Sprint("determinism/", int(e.Kind)), "orchestrator %s %s (%s); %s", name, text.does, strings.Join(e.Chain, " -> "), text.instead)
				}
			}
		}
		for _, s := range c.sitesIn(decl) {
			if s.callback == nil {
				c.checkStep(name, s)
			}
		}
	}
}

// checkStep judges a call that the orchestrator called name makes.
func (c *checker) checkStep(name string, s site) {
	switch {
	case s.Kind == contextRead:
		if s.timed && !s.InStep {
			c.findf(s.pos, "context", "orchestrator %s asks whether a deadline has passed (%v), which a replay answers by the real clock; "+
				"compare flow.Now with the deadline, or use the error of flow.Sleep or of the call", name, s.send)
		}
	case s.Outer:
		c.findf(s.pos, "context", "orchestrator %s calls %v inside a step or a branch, on a context from outside it; use the context that the step or branch is given", name, s.send)
	case s.InStep, s.Kind == httpRequest: // outside a step, a request is a finding already
	case s.detached:
		c.findf(s.pos, "context", "orchestrator %s calls %v on a context that is not the run's, so its history does not record that and every replay "+
			"does it again; pass the orchestrator's context, or context.WithoutCancel of it", name, s.send)
	case s.Kind == stubCall && s.Method.Streams:
		c.findf(s.pos, "step", "orchestrator %s calls %v, which has a stream that its history cannot hold; "+
			"make the call, and use the stream, inside flow.Step", name, s.send)
	case s.Kind == stubCall && !s.Method.Policy.Retryable && !s.Method.Policy.ReplayResult:
		c.findf(s.pos, "step", "orchestrator %s calls %v, which is neither retryable nor replay=result, so after a crash "+
			"during this step its outcome is lost; give %s //do:retry replay=result, or //do:retryable if it is idempotent", name, s.send, s.Method.Name)
	}
}
