package directive

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// looseDirective matches a comment that starts as a directive does, give or take case,
// spaces and the kind of comment. It captures the space before "do", the space
// after the colon, the name and the rest of the line.
var looseDirective = regexp.MustCompile(`(?i)^/[/*]+([\s\p{Zs}]*)do(?:gen)?[ \t]*:([ \t]*)([a-z]+)(.*)`)

// otherPrefix matches a comment that has something else in place of "do:", and
// captures the name and the rest of the line.
var otherPrefix = regexp.MustCompile(`^//[ \t]*(?:go:|[+@]do:|do[ .;_-])([a-z]+)((?:[ \t/].*)?)$`)

// Mentioned reports whether the source may hold a directive or a near miss. A
// file for which it is false need not be parsed.
func Mentioned(src []byte) bool {
	// The scanner drops carriage returns from comments, wherever they are.
	src = bytes.ReplaceAll(src, []byte("\r"), nil)
	for word := range bytes.SplitSeq(src, []byte(":")) {
		word = bytes.TrimRight(word, " \t")
		tail := word[max(len(word)-len("dogen"), 0):]
		if bytes.EqualFold(tail, []byte("dogen")) || bytes.EqualFold(tail[max(len(tail)-2, 0):], []byte("do")) {
			return true
		}
	}
	for line := range bytes.SplitSeq(src, []byte("\n")) {
		if start := bytes.Index(line, []byte("//")); start >= 0 {
			if _, near := wrongPrefix(string(line[start:])); near {
				return true
			}
		}
	}
	return false
}

// nearMiss returns the directive that a comment was probably meant to be.
func nearMiss(text string) (string, bool) {
	m := looseDirective.FindStringSubmatch(text)
	if m == nil {
		return "", false
	}
	if m[1] != "" && m[2] != "" {
		// "// Do: retry the call later" is prose, but gofmt also makes
		// "// do: retry maxRetries=2" out of a directive with one stray space.
		name := strings.ToLower(m[3])
		return name, slices.Contains(names, name) && likeArguments(m[4])
	}
	return closest(m[3], names)
}

// wrongPrefix returns the directive in a comment such as //go:retry or
// //do retry. Away from an interface, such a comment is as likely to be prose.
func wrongPrefix(text string) (string, bool) {
	m := otherPrefix.FindStringSubmatch(text)
	if m == nil {
		return "", false
	}
	_, known := kinds[m[1]]
	return m[1], known && (strings.HasPrefix(text, "//go:") || likeArguments(m[2]))
}

// likeArguments tells what follows a directive's name from the rest of a sentence.
func likeArguments(rest string) bool {
	rest, _, _ = strings.Cut(strings.TrimSuffix(rest, "*/"), "//")
	return len(strings.Fields(rest)) <= 1 || strings.Contains(rest, "=")
}

// suggest says what to write instead of an unknown word.
func suggest(word, prefix string, known []string) string {
	if match, ok := closest(word, known); ok {
		return "did you mean " + prefix + match + "?"
	}
	return "use one of " + prefix + strings.Join(known, ", "+prefix)
}

// closest returns the known word that is within two edits of word or, failing
// that, contains it.
func closest(word string, known []string) (string, bool) {
	const longest = 32 // nothing longer is near a known word, and distance is quadratic
	if len(word) > longest {
		return "", false
	}
	word = strings.ToLower(word)
	best, least := "", min(3, len(word)/2+1)
	for _, k := range known {
		if d := distance(word, strings.ToLower(k)); d < least {
			best, least = k, d
		}
	}
	for _, k := range known {
		if best == "" && len(word) > 3 && strings.Contains(strings.ToLower(k), word) {
			best = k
		}
	}
	return best, best != ""
}

// distance counts the insertions, deletions and changes that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
