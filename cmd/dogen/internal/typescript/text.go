package typescript

import (
	"encoding/json"
	"regexp"
	"strings"
)

// quote returns a string literal.
func quote(text string) string {
	literal, _ := json.Marshal(text) // a string always encodes
	return string(literal)
}

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// property returns the name of a member, in quotes if it needs them.
func property(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return quote(name)
}

// lineEnds matches what ends a line in JavaScript.
var lineEnds = regexp.MustCompile(`\r\n|[\n\r\x{2028}\x{2029}]`)

// oneLine returns text that a // comment can hold.
func oneLine(text string) string { return lineEnds.ReplaceAllString(text, " ") }

// inert keeps a comment's text from ending the comment, and from being read as a tag
// or as a directive, such as @internal or @ts-expect-error.
var inert = strings.NewReplacer("*/", `*\/`, "@", `\@`)

// docComment returns the lines of a JSDoc comment, or "" if doc is empty.
func docComment(indent, doc string) string {
	if doc = strings.TrimSpace(doc); doc == "" {
		return ""
	}
	doc = strings.ReplaceAll("\n\n"+inert.Replace(doc), "\n\nDeprecated: ", "\n\n@deprecated ")[2:]
	lines := lineEnds.Split(doc, -1)
	if len(lines) == 1 {
		return indent + "/** " + doc + " */\n"
	}
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(strings.TrimRight(indent+" * "+line, " \t") + "\n")
	}
	return indent + "/**\n" + out.String() + indent + " */\n"
}
