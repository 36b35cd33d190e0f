package openapi

import (
	"go/doc/comment"
	"slices"
	"strings"
)

// withDoc puts a doc comment ahead of what s already says, and returns s.
func (s *schema) withDoc(doc string) *schema {
	s.Description, s.Deprecated = paragraphs(markdown(doc), s.Description), deprecated(doc)
	return s
}

// markdown turns a doc comment into the CommonMark that OpenAPI asks for, in
// which a * or a <b> in the comment stays text.
func markdown(doc string) string {
	printer := comment.Printer{DocLinkBaseURL: "https://pkg.go.dev", HeadingID: func(*comment.Heading) string { return "" }}
	return strings.Trim(string(printer.Markdown(new(comment.Parser).Parse(doc))), "\n")
}

func deprecated(doc string) bool { return strings.Contains("\n\n"+doc, "\n\nDeprecated: ") }

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}
