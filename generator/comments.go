package generator

import (
	"fmt"
	"go/build/constraint"
	"strings"

	"github.com/dogen/dogen/internal/gen/model"
)

// width is where the generator's own comments wrap.
const width = 80

// doc starts a declaration with its doc comment.
func (f *file) doc(format string, args ...any) {
	f.Line()
	line := "//"
	for word := range strings.FieldsSeq(fmt.Sprintf(format, args...)) {
		if len(line)+1+len(word) > width && line != "//" {
			f.Comment(line)
			line = "//"
		}
		line += " " + word
	}
	f.Comment(line)
}

// methodDoc says what the policy means to a caller, and then copies what the
// interface says about the method.
func (s *service) methodDoc(m *model.Method) {
	p := m.Policy
	attempts := fmt.Sprintf("up to %d attempts, starting none after %v", p.MaxRetries+1, p.Timeout)
	if p.MaxRetries == 0 {
		attempts = "one attempt"
	}
	if p.AttemptTimeout != 0 {
		attempts += fmt.Sprintf(", and waits at most %v for an attempt", p.AttemptTimeout)
	}
	key := ""
	if m.Key != "" {
		key = "Its idempotency key is " + m.Key + "."
	}
	s.doc("%s calls %s.%s. It makes %s. %s %s", m.Name, s.Name, m.Name, attempts, guarantee(p), key)
	if m.Doc == "" {
		return
	}
	s.Comment("//")
	for line := range strings.SplitSeq(strings.TrimSuffix(m.Doc, "\n"), "\n") {
		// gofmt would make a build constraint of such a line, wherever it stands.
		if constraint.IsPlusBuild("// " + line) {
			line = fmt.Sprintf("%q", line)
		}
		if !strings.HasPrefix(line, "\t") {
			line = " " + line
		}
		s.Comment("//" + line)
	}
}

func guarantee(p model.Policy) string {
	switch {
	case p.Transactional:
		return "The server commits it at most once, and a replay gets the first outcome."
	case p.Retryable && p.ReplayResult:
		return "A replay gets the first outcome, or runs again if that was lost."
	case p.Retryable:
		return "The server may run it more than once."
	case p.ReplayResult:
		return "The server runs it at most once, and a replay gets the first outcome."
	}
	return "The server runs it at most once and rejects a replay."
}
