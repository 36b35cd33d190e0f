package breaking

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// WriteText writes findings for a person to read.
func WriteText(w io.Writer, findings []Finding) error {
	var b strings.Builder
	for _, f := range findings {
		var parties []string
		for _, p := range f.Harms {
			parties = append(parties, string(p))
		}
		fmt.Fprintf(&b, "%v: %s%s (%s)\n\tin %s\n\tharms %s: %s\n\tsafe way: %s\n",
			f.Pos, when(f.Warning, "warning: "), f.Change, f.Rule, strings.Join(f.Affects, ", "), strings.Join(parties, ", "), f.How, f.SafeWay)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteJSON writes one object, which lists the findings and the warnings apart.
func WriteJSON(w io.Writer, findings []Finding) error {
	type entry struct {
		File   string `json:"file"`
		Line   int    `json:"line"`
		Column int    `json:"column"`
		Finding
	}
	lists := map[string][]entry{"findings": {}, "warnings": {}}
	for _, f := range findings {
		list := either(f.Warning, "warnings", "findings")
		lists[list] = append(lists[list], entry{filepath.ToSlash(f.Pos.Filename), f.Pos.Line, f.Pos.Column, f})
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(lists)
}
