package model

import (
	"go/token"

	"github.com/dogen/dogen/internal/shared/policy"
)

// Policy is a method's effective policy, and where each value came from.
type Policy struct {
	policy.Policy
	Origins map[Setting]Origin // a setting that is absent has its default
}

// Setting names one value of a policy, as directives spell it.
type Setting string

// The settings. The last two are directives of their own, and the rest are
// keys of //do:retry.
const (
	MaxRetries     Setting = "maxRetries"
	Timeout        Setting = "timeout"
	Backoff        Setting = "backoff"
	MaxBackoff     Setting = "maxBackoff"
	AttemptTimeout Setting = "attemptTimeout"
	Replay         Setting = "replay"
	Unknown        Setting = "unknown"
	Retryable      Setting = "retryable"
	Transactional  Setting = "transactional"
)

// Isolation is the one key of //do:transactional.
const Isolation Setting = "isolation"

// Origin says where a setting got its value.
type Origin struct {
	Source    Source
	Interface string         // the interface in or on which the directive stands, as "cart.Cart"
	Pos       token.Position // of the value, or of the directive that implies it
}

// Source is the kind of place that a value came from.
type Source int

// The sources of a value.
const (
	FromDefault   Source = iota
	FromInterface        // the generated interface's own directive
	FromEmbedded         // the directive of an interface that it embeds or is defined as
	FromMethod
	Implied // replay=result, by //do:key or //do:transactional
)

func (s Source) String() string {
	return [...]string{"default", "interface", "embedded interface", "method", "implied"}[s]
}
