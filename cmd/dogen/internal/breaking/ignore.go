package breaking

import (
	"cmp"
	"go/parser"
	"go/token"
	"slices"
	"strings"
	"unicode"

	"github.com/dogen/dogen/internal/gen/directive"
)

// ignores reads the //do:ignore comments of both versions, as they are needed.
//
// One that the old version has too accepts nothing. It was written for an earlier
// change, and would otherwise hide every later change to its line.
type ignores struct {
	files map[string][]ignore
	err   error // of the first file that could not be read
}

type ignore struct {
	line   int // the one that it covers
	reason string
}

func (s *ignores) in(path string) []ignore {
	found, read := s.files[path]
	if read || path == "" {
		return found
	}
	fset := token.NewFileSet()
	// A syntax error that the loader let pass is inside a function.
	if file, err := parser.ParseFile(fset, path, nil, parser.ParseComments|parser.SkipObjectResolution); file == nil {
		s.err = cmp.Or(s.err, err)
	} else {
		for _, word := range directive.Scan(file).Ignores {
			found = append(found, ignore{directive.IgnoredLine(fset, file, word.Pos), word.Text})
		}
	}
	if s.files == nil {
		s.files = map[string][]ignore{}
	}
	s.files[path] = found
	return found
}

// accept reports whether a new ignore covers the place.
func (s *ignores) accept(at place) bool {
	return slices.ContainsFunc(s.in(at.after.Filename), func(i ignore) bool {
		return i.line == at.after.Line && !slices.Contains(s.in(at.before.Filename), ignore{at.before.Line, i.reason})
	})
}

// name reports whether the reason of a new ignore, in any file, names a service.
// A service that is gone has no line left, and perhaps no package.
func (s *ignores) name(service string, before, after Version) bool {
	spent := s.naming(service, before)
	return slices.ContainsFunc(s.naming(service, after), func(reason string) bool { return !slices.Contains(spent, reason) })
}

func (s *ignores) naming(service string, v Version) (reasons []string) {
	for _, file := range v.Files {
		if !v.owns(file) {
			continue
		}
		for _, i := range s.in(file) {
			if slices.ContainsFunc(strings.Fields(i.reason), func(word string) bool { return strings.TrimFunc(word, unicode.IsPunct) == service }) {
				reasons = append(reasons, i.reason)
			}
		}
	}
	return reasons
}
