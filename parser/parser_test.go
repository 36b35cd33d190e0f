package parser_test

import (
	"testing"

	"github.com/dogen/dogen/internal/testkit/testmodule"
	"github.com/dogen/dogen/parser"
)

// TestRefusals compares the diagnostics of each archive in testdata/refuse with
// its golden file.
func TestRefusals(t *testing.T) {
	module := testmodule.New(t)
	cases := testmodule.Unpack(t, module, "../testdata/refuse")
	program, err := parser.Load(t.Context(), parser.Config{Dir: module}, "./...")
	if err != nil {
		t.Fatal(err)
	}
	placed := map[string]bool{}
	for _, d := range program.Diagnostics {
		inCase := false
		for _, c := range cases {
			if _, ok := c.Holds(d.Pos.Filename); ok {
				inCase, placed[c.Name] = true, placed[c.Name] || !d.Warning
			}
		}
		if !inCase || d.Pos.Column == 0 {
			t.Errorf("not at a line and column of a case: %v", d)
		}
	}
	for _, c := range cases {
		if !placed[c.Name] {
			t.Errorf("%s was not refused", c.Name)
		}
		c.Expect(t, c.Diagnostics(program.Diagnostics))
	}
}
