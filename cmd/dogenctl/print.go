package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// print writes value as JSON, or else the rows as a table, as --format says.
func (s *session) print(value any, rows [][]string) error {
	if s.format == "table" {
		return printTable(s.stdout, rows)
	}
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	// encoding/json leaves some control characters as they are. They can only be inside strings.
	var out []byte
	for _, r := range string(text) {
		if r == '\n' || unicode.IsPrint(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err = s.stdout.Write(append(out, '\n'))
	return err
}

func printTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = formatCell(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// formatCell returns a hyphen for no text. It quotes text that would pass for that, or
// whose ends would be lost in the padding.
func formatCell(text string) string {
	switch {
	case text == "":
		return "-"
	case text == "-" || text != strings.TrimSpace(text):
		return strconv.Quote(text)
	}
	return printable(text)
}

// printable returns text as it is, or quoted if it holds anything that a terminal
// would not simply show.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return text
	}
	return strconv.Quote(text)
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
