// Package explain implements dogen explain: it reports each method's retry policy,
// the directive that set each value, and what that means for a caller.
package explain

import (
	"fmt"
	"go/token"
	"path/filepath"

	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/shared/policy"
)

// A Report is what dogen explain prints. Its JSON is documented, so members may
// be added but not changed.
type Report struct {
	Services []Service `json:"services"`
}

// A Service is an annotated interface.
type Service struct {
	Name     string   `json:"name"`
	Package  string   `json:"package"`
	WireName string   `json:"wireName"`
	At       string   `json:"at"`
	Methods  []Method `json:"methods"`
}

// A Method is one row of the report.
type Method struct {
	Name      string    `json:"name"`
	Policy    Policy    `json:"policy"`
	Key       string    `json:"key,omitempty"`
	Replay    Replay    `json:"replayGets"`
	WorstCase WorstCase `json:"worstCase"`
	// StreamIn is "bytes" for an upload. StreamOut is "bytes" or "items" for a result stream.
	StreamIn  string `json:"streamIn,omitempty"`
	StreamOut string `json:"streamOut,omitempty"`
}

// A Policy has each setting under the name that directives give it.
type Policy struct {
	MaxRetries     Setting[int]     `json:"maxRetries"`
	Timeout        Setting[Seconds] `json:"timeout"`
	Backoff        Setting[Seconds] `json:"backoff"`
	MaxBackoff     Setting[Seconds] `json:"maxBackoff"`
	AttemptTimeout Setting[Seconds] `json:"attemptTimeout"`
	Replay         Setting[string]  `json:"replay"`
	Unknown        Setting[string]  `json:"unknown"`
	Retryable      Setting[bool]    `json:"retryable"`
	Transactional  Setting[bool]    `json:"transactional"`
	Isolation      Setting[string]  `json:"isolation"`
}

// A Setting is a value and where it came from.
type Setting[T any] struct {
	Value     T      `json:"value"`
	Source    string `json:"source"`
	Interface string `json:"interface,omitempty"`
	At        string `json:"at,omitempty"`
}

// Replay is what a second arrival gets, by the state of the first.
type Replay struct {
	Running  string `json:"running"`
	Finished string `json:"finished"`
	Died     string `json:"died"`
}

// New returns the report of a program. File names go through shorten.
func New(program *model.Program, shorten func(string) string) Report {
	at := func(pos token.Position) string {
		if !pos.IsValid() {
			return ""
		}
		return fmt.Sprintf("%s:%d", filepath.ToSlash(shorten(pos.Filename)), pos.Line)
	}
	r := Report{Services: []Service{}}
	for _, pkg := range program.Packages {
		for _, file := range pkg.Files {
			for _, iface := range file.Interfaces {
				s := Service{Name: pkg.Name + "." + iface.Name, Package: pkg.Path, WireName: iface.WireName, At: at(iface.Pos), Methods: []Method{}}
				for _, m := range iface.Methods {
					p, worst := m.Policy, worstCase(m.Policy.Policy)
					if m.Streams() { // the attemptTimeout does not bound a stream
						worst.Total = Never
					}
					s.Methods = append(s.Methods, Method{
						m.Name, policyOf(p, at), m.Key, replayOf(p.Policy), worst,
						streamOf(m.Params, m.StreamIn()), streamOf(m.Results, m.StreamOut()),
					})
				}
				r.Services = append(r.Services, s)
			}
		}
	}
	return r
}

func streamOf(values []model.Value, i int) string {
	switch {
	case i < 0:
		return ""
	case values[i].Item != nil:
		return "items"
	}
	return "bytes"
}

func policyOf(p model.Policy, at func(token.Position) string) Policy {
	replay, unknown, attemptTimeout := "reject", "ignore", Never
	if p.RejectUnknown {
		unknown = "reject"
	}
	if p.ReplayResult {
		replay = "result"
	}
	if p.AttemptTimeout > 0 {
		attemptTimeout = Seconds(p.AttemptTimeout)
	}
	return Policy{
		MaxRetries:     setting(p.MaxRetries, p.Origins[model.MaxRetries], at),
		Timeout:        setting(Seconds(p.Timeout), p.Origins[model.Timeout], at),
		Backoff:        setting(Seconds(p.Backoff), p.Origins[model.Backoff], at),
		MaxBackoff:     setting(Seconds(p.MaxBackoff), p.Origins[model.MaxBackoff], at),
		AttemptTimeout: setting(attemptTimeout, p.Origins[model.AttemptTimeout], at),
		Replay:         setting(replay, p.Origins[model.Replay], at),
		Unknown:        setting(unknown, p.Origins[model.Unknown], at),
		Retryable:      setting(p.Retryable, p.Origins[model.Retryable], at),
		Transactional:  setting(p.Transactional, p.Origins[model.Transactional], at),
		Isolation:      setting(policy.IsolationName(p.Isolation), p.Origins[model.Isolation], at),
	}
}

func setting[T any](value T, origin model.Origin, at func(token.Position) string) Setting[T] {
	return Setting[T]{value, origin.Source.String(), origin.Interface, at(origin.Pos)}
}

func replayOf(p policy.Policy) Replay {
	const waits, outcome, again, rejected = "waits for it", "its outcome", "runs again", "ErrReplayed"
	switch {
	case p.Transactional:
		return Replay{waits, outcome, "rolled back; runs"}
	case p.Retryable && p.ReplayResult:
		return Replay{waits, outcome, again}
	case p.Retryable:
		return Replay{again, again, again}
	case p.ReplayResult:
		return Replay{waits, outcome, "ErrOutcomeUnknown"}
	}
	return Replay{rejected, rejected, rejected}
}
