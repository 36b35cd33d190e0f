package explain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"text/template"

	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/templates"
)

// Formats holds the ways to write a report, by name.
var Formats = map[string]func(Report, io.Writer) error{"text": writeText, "markdown": writeMarkdown, "json": writeJSON}

var notes = []string{
	"A value with no source in brackets is the default. A stub's options override all of them.",
	"Running, finished and died say what a replay gets, by the state of the first attempt.",
	"+1 is the free attempt after a refusal as stale. Pauses add up to at most the time shown, unless a server asks for more.",
	"Without an attemptTimeout, only the caller's context limits the whole call.",
}

func (s Setting[T]) String() string {
	switch s.Source {
	case model.FromDefault.String():
		return fmt.Sprint(s.Value)
	case model.FromEmbedded.String():
		return fmt.Sprintf("%v (%s)", s.Value, s.Interface)
	}
	return fmt.Sprintf("%v (%s)", s.Value, s.Source)
}

// Policies returns the table of the settings, with its heading.
func (s Service) Policies() [][]string {
	rows := [][]string{{"method", "maxRetries", "timeout", "backoff", "maxBackoff", "attemptTimeout", "replay", "retryable", "transactional"}}
	showUnknown := slices.ContainsFunc(s.Methods, func(m Method) bool { return m.Policy.Unknown.At != "" })
	if showUnknown {
		rows[0] = append(rows[0], "unknown")
	}
	showIsolation := slices.ContainsFunc(s.Methods, func(m Method) bool { return m.Policy.Isolation.At != "" })
	if showIsolation {
		rows[0] = append(rows[0], "isolation")
	}
	for _, m := range s.Methods {
		p, row := m.Policy, []string{m.Name}
		for _, setting := range []fmt.Stringer{p.MaxRetries, p.Timeout, p.Backoff, p.MaxBackoff, p.AttemptTimeout, p.Replay, p.Retryable, p.Transactional} {
			row = append(row, setting.String())
		}
		if showUnknown {
			row = append(row, p.Unknown.String())
		}
		if showIsolation {
			row = append(row, p.Isolation.String())
		}
		rows = append(rows, row)
	}
	return rows
}

// Consequences returns the table of replays and worst cases, with its heading.
func (s Service) Consequences() [][]string {
	rows := [][]string{{"method", "key", "running", "finished", "died", "sends", "pauses", "last retry", "whole call"}}
	showStreams := slices.ContainsFunc(s.Methods, func(m Method) bool { return m.StreamIn != "" || m.StreamOut != "" })
	if showStreams {
		rows[0] = append(rows[0], "streams")
	}
	for _, m := range s.Methods {
		w := m.WorstCase
		sends, lastRetry, total := strconv.Itoa(w.Sends), "by "+w.LastRetry.String(), w.Total.String()
		if w.Restamps > 0 {
			sends += fmt.Sprintf(" (+%d)", w.Restamps)
		}
		if w.Sends == 1 {
			lastRetry = "none"
		}
		if w.Total == Never {
			total = "no limit"
		}
		rows = append(rows, []string{m.Name, cmp.Or(m.Key, "random"), m.Replay.Running, m.Replay.Finished, m.Replay.Died, sends, w.Backoff.String(), lastRetry, total})
		if showStreams {
			rows[len(rows)-1] = append(rows[len(rows)-1], m.streams())
		}
	}
	return rows
}

// streams says what the method's streams do to its retries.
func (m Method) streams() string {
	var parts []string
	if m.StreamIn != "" {
		parts = append(parts, "bytes in, sent again only if unread or seekable")
	}
	if m.StreamOut != "" {
		parts = append(parts, m.StreamOut+" out, retried only until open")
	}
	return cmp.Or(strings.Join(parts, "; "), "none")
}

func writeText(r Report, out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, s := range r.Services {
		fmt.Fprintf(w, "%s (%s), served at /%s/\n\n", s.Name, s.At, s.WireName)
		for _, table := range [][][]string{s.Policies(), s.Consequences()} {
			for _, row := range table {
				fmt.Fprintln(w, "  "+strings.Join(row, "\t"))
			}
			fmt.Fprintln(w)
		}
	}
	if len(r.Services) == 0 {
		fmt.Fprintln(w, "No interface has a //do: directive.")
	} else {
		fmt.Fprintln(w, strings.Join(notes, "\n"))
	}
	return w.Flush()
}

// escape keeps names and paths from being read as Markdown.
var escape = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "<", `\<`, "|", `\|`, "&", `\&`, "~", `\~`)

func writeMarkdown(r Report, out io.Writer) error {
	funcs := template.FuncMap{"text": escape.Replace, "notes": func() []string { return notes }}
	return template.Must(template.New("report").Funcs(funcs).Parse(templates.Report)).Execute(out, r)
}

func writeJSON(r Report, out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
