// Package markdown finds the code blocks, links and anchors of a Markdown page,
// so that tests can check the manual against the code.
package markdown

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Page is what tests need of a Markdown file.
type Page struct {
	Blocks  []Block
	Links   []Link
	Anchors map[string]bool
}

// Block is a fenced block of code.
type Block struct {
	Language string
	Anchor   string // of the heading above it
	Line     int    // of its opening fence
	Lines    []string
}

// Link is the target of a link or an image.
type Link struct {
	Target string
	Line   int
}

var (
	fence    = regexp.MustCompile("^\\s*(```+|~~~+)\\s*([^\\s`]*)[^`]*$")
	heading  = regexp.MustCompile(`^#{1,6}\s+(.*?)[\s#]*$`)
	codeSpan = regexp.MustCompile("``.*?``|`[^`]*`")
	link     = regexp.MustCompile(`\]\(<?([^)\s>]*)[^)]*\)|^\s*\[[^\]^]+\]:\s+<?([^\s>]+)|\b(?:href|src)="([^"]*)"`)
)

// Parse reads a page.
func Parse(text string) Page {
	page := Page{Anchors: map[string]bool{}}
	var open, anchor string // the fence of the block that is being read, and the last heading
	for i, line := range strings.Split(text, "\n") {
		marks := fence.FindStringSubmatch(line)
		switch {
		case open != "" && marks != nil && marks[2] == "" && strings.HasPrefix(marks[1], open):
			open = ""
		case open != "":
			block := &page.Blocks[len(page.Blocks)-1]
			block.Lines = append(block.Lines, line)
		case marks != nil:
			open = marks[1]
			page.Blocks = append(page.Blocks, Block{Language: marks[2], Anchor: anchor, Line: i + 1})
		default:
			if title := heading.FindStringSubmatch(line); title != nil {
				anchor = page.addAnchor(title[1])
			}
			for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, "code"), -1) {
				page.Links = append(page.Links, Link{Target: cmp.Or(m[1:]...), Line: i + 1})
			}
		}
	}
	return page
}

// addAnchor names a heading as GitHub does.
func (p *Page) addAnchor(title string) string {
	slug := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r):
			return unicode.ToLower(r)
		}
		return -1
	}, link.ReplaceAllString(title, ""))
	anchor := slug
	for n := 1; p.Anchors[anchor]; n++ {
		anchor = slug + "-" + strconv.Itoa(n)
	}
	p.Anchors[anchor] = true
	return anchor
}
