// Package templates holds the text that dogen's commands fill in.
package templates

import _ "embed" // for go:embed

// Report is the text/template of dogen explain --format markdown.
//
//go:embed report.md.tmpl
var Report string
