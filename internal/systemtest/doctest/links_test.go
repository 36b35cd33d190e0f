package doctest

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dogen/dogen/internal/testkit/checkout"
	"github.com/dogen/dogen/internal/testkit/markdown"
)

func TestRelativeLinksResolve(t *testing.T) {
	files := checkout.Files(t)
	for name, page := range pages(t) {
		for _, link := range page.Links {
			if err := resolve(t, files, name, link.Target); err != nil {
				t.Errorf("%s:%d: the link to %s: %v", name, link.Line, link.Target, err)
			}
		}
	}
}

// resolve looks in the list of files and not on the disk, which may ignore case.
func resolve(t *testing.T, files []string, from, target string) error {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "" || u.Host != "" {
		return err
	}
	to := from
	if path.IsAbs(u.Path) {
		to = path.Join(".", u.Path)
	} else if u.Path != "" {
		to = path.Join(path.Dir(from), u.Path)
	}
	exists := to == "." || slices.ContainsFunc(files, func(file string) bool { return file == to || strings.HasPrefix(file, to+"/") })
	switch {
	case !exists:
		return fmt.Errorf("there is no %s", to)
	case u.Fragment == "":
		return nil
	case path.Ext(to) != ".md":
		return errors.New("only a page has anchors that last; link to the file alone")
	}
	if anchors := markdown.Parse(checkout.Read(t, to)).Anchors; !anchors[u.Fragment] {
		return fmt.Errorf("%s has only the anchors %v", to, slices.Sorted(maps.Keys(anchors)))
	}
	return nil
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := checkout.Files(t)
	for target, resolves := range map[string]bool{
		"#spans":                   true,
		"observing.md#spans":       true,
		"../../runtime/do/":        true,
		"/go.mod":                  true,
		"https://example.com/x.md": true,
		"#no-such-heading":         false,
		"Observing.md":             false,
		"go.mod":                   false,
		"../../go.mod#L1":          false,
		"../../..":                 false,
	} {
		if err := resolve(t, files, "docs/reference/observing.md", target); (err == nil) != resolves {
			t.Errorf("%s: got %v, want it to resolve: %v", target, err, resolves)
		}
	}
}

func TestParse(t *testing.T) {
	got := markdown.Parse(strings.Join([]string{
		"# The `do.Key`, and [more](a.md)",
		"`f[T](x)` ![b](b.png \"title\") [`c`](c.md#d)",
		"  ````go",
		"# [no](link)",
		"```",
		"  ````",
		"## Twice",
		"## Twice",
		"[e]: e.md",
	}, "\n"))
	want := markdown.Page{
		Blocks:  []markdown.Block{{Language: "go", Anchor: "the-dokey-and-more", Line: 3, Lines: []string{"# [no](link)", "```"}}},
		Links:   []markdown.Link{{Target: "a.md", Line: 1}, {Target: "b.png", Line: 2}, {Target: "c.md#d", Line: 2}, {Target: "e.md", Line: 9}},
		Anchors: map[string]bool{"the-dokey-and-more": true, "twice": true, "twice-1": true},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}
