package generator

import (
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dogen/dogen/internal/gen/model"
)

// scope allocates every name that the generator chooses: declarations,
// imports, parameters, locals and fields. Whatever must stay visible is
// reserved first, and the generator's names give way to it.
type scope struct {
	parent *scope
	taken  map[string]bool
}

func newScope(parent *scope, reserved ...string) *scope {
	s := &scope{parent: parent, taken: map[string]bool{}}
	s.reserve(reserved...)
	return s
}

// packageScope holds the package's own names, the predeclared ones, and the
// API that will be generated.
func packageScope(pkg *model.Package) *scope {
	s := newScope(&scope{taken: pkg.Taken}, types.Universe.Names()...)
	s.reserve("init", "main")
	for _, src := range pkg.Files {
		for _, iface := range src.Interfaces {
			s.reserve(iface.Declared()...)
		}
	}
	return s
}

func (s *scope) reserve(names ...string) {
	for _, name := range names {
		s.taken[name] = true
	}
}

func (s *scope) has(name string) bool {
	return s != nil && (s.taken[name] || s.parent.has(name))
}

// pick takes the first free choice, or else the first choice with a number.
func (s *scope) pick(choices ...string) string {
	return s.pickAvoiding(nil, choices...)
}

// pickAvoiding is pick for a name that inner must not hide.
func (s *scope) pickAvoiding(inner *scope, choices ...string) string {
	for i := 0; ; i++ {
		name := choices[0] + strconv.Itoa(i-len(choices)+2)
		if i < len(choices) {
			name = choices[i]
		}
		if token.IsIdentifier(name) && name != "_" && !s.has(name) && !inner.has(name) {
			s.reserve(name)
			return name
		}
	}
}

// initialisms are the words that Go style, and linters, want in one case.
var initialisms = strings.Fields(`ACL API ASCII CPU CSS DNS EOF GUID HTML HTTP HTTPS ID IP JSON LHS QPS RAM RHS RPC
	SLA SMTP SQL SSH TCP TLS TTL UDP UI UID URI URL UTF8 UUID VM XML XMPP XSRF XSS`)

// exported turns an identifier into an exported one: userID into UserID, and
// url into URL.
func exported(name string) string {
	name = strings.TrimLeft(name, "_")
	end := strings.IndexFunc(name, func(r rune) bool { return !unicode.IsLower(r) })
	if end < 0 {
		end = len(name)
	}
	switch word := strings.ToUpper(name[:end]); {
	case slices.Contains(initialisms, word):
		name = word + name[end:]
	case word == "IDS":
		name = "IDs" + name[end:]
	case name != "":
		first, size := utf8.DecodeRuneInString(name)
		name = string(unicode.ToUpper(first)) + name[size:]
	}
	if !token.IsExported(name) {
		return "X" + name
	}
	return name
}

// unexported turns an identifier into an unexported one: Cart into cart, and
// HTTPCache into httpCache.
func unexported(name string) string {
	runes := []rune(name)
	for i, r := range runes {
		if !unicode.IsUpper(r) || i > 0 && i+1 < len(runes) && unicode.IsLower(runes[i+1]) {
			break
		}
		runes[i] = unicode.ToLower(r)
	}
	if name = string(runes); token.IsExported(name) {
		return "x" + name // some capitals have no lower case
	}
	return name
}
