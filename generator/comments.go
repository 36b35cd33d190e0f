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
	key := ""
	if m.Key != "" {
		key = "Its idempotency key is " + m.Key + "."
	}
	s.doc("%s calls %s.%s. It makes %s. %s %s", m.Name, s.Name, m.Name, m.Policy.Attempts(), m.Policy.Guarantee(), key)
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
