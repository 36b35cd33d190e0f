package vet

import (
	"regexp"
	"strings"
)

var (
	readingSQL = regexp.MustCompile(`(?i)^[\s(]*(select|show|explain|values|with)\b`)
	writingSQL = regexp.MustCompile(`(?is)^\s*(call\s|(with\b.*[\s()])?(insert|update|delete|replace|merge)\s+[^\s(])`)
	lockingSQL = regexp.MustCompile(`(?i)\bfor\s+(no\s+key\s+)?update\b`)

	// A # is an operator in PostgreSQL, so it counts as MySQL's comment only at the start of a line.
	sqlOpener = regexp.MustCompile("--|/\\*|(?m:^[ \t]*#)|\\b[eE]'|['\"`]|\\B\\$(\\pL\\w*)?\\$")
)

// sqlWrites reports whether any statement of a query changes data, and whether its text settles that.
func sqlWrites(query string) (writes, settled bool) {
	code, closed := sqlCode(query, false)
	if !closed {
		code, _ = sqlCode(query, true)
	}
	reads, others := false, false
	for statement := range strings.SplitSeq(lockingSQL.ReplaceAllString(code, " "), ";") {
		switch {
		case writingSQL.MatchString(statement):
			return true, true
		case readingSQL.MatchString(statement):
			reads = true
		case strings.TrimSpace(statement) != "":
			others = true
		}
	}
	return false, reads && !others
}

// sqlCode returns a query without its comments, and with a ? for each quoted string or
// name. It reports whether each of those is closed. With backslashes, one escapes a
// quote in any string, as in MySQL, and not only in PostgreSQL's E'…'.
func sqlCode(query string, backslashes bool) (code string, closed bool) {
	for rest := query + "\n"; ; {
		at := sqlOpener.FindStringIndex(rest)
		if at == nil {
			return code + rest, true
		}
		opener := strings.TrimSpace(rest[at[0]:at[1]])
		closer, standIn, escapes := opener, " ? ", false
		switch opener {
		case "--", "#":
			closer, standIn = "\n", " "
		case "/*":
			closer, standIn = "*/", " "
		case "e'", "E'":
			closer, escapes = "'", true
		case "'", `"`:
			escapes = backslashes
		}
		code, rest = code+rest[:at[0]]+standIn, rest[at[1]:]
		for !strings.HasPrefix(rest, closer) {
			if len(rest) < 2 {
				return code, false
			}
			if escapes && rest[0] == '\\' {
				rest = rest[1:]
			}
			rest = rest[1:]
		}
		rest = rest[len(closer):]
	}
}
