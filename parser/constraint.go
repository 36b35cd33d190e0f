package parser

import (
	"go/build"
	"go/build/constraint"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// constraint returns the build constraint that a file's content gives it, or
// nil. Importing "C" counts as one.
func (l *loader) constraint(src *file) constraint.Expr {
	var modern, legacy constraint.Expr
	for _, group := range src.syntax.Comments {
		if group.Pos() > src.syntax.Package {
			break
		}
		for _, c := range group.List {
			switch expr, err := constraint.Parse(c.Text); {
			case constraint.IsGoBuild(c.Text) && err != nil:
				l.errorf(c.Pos(), "bad //go:build line: %v", err)
			case constraint.IsGoBuild(c.Text):
				modern = expr
			case err == nil && group != src.syntax.Doc:
				legacy = and(legacy, expr)
			}
		}
	}
	if modern == nil {
		modern = legacy
	}
	if src.usesCgo() {
		return and(modern, &constraint.TagExpr{Tag: "cgo"})
	}
	return modern
}

func and(x, y constraint.Expr) constraint.Expr {
	if x == nil {
		return y
	}
	return &constraint.AndExpr{X: x, Y: y}
}

// builtWith reports whether other is certain to be in every build that src is in.
func (l *loader) builtWith(src, other *file) bool {
	if other == src {
		return true
	}
	have := l.conditions(src)
	return !slices.ContainsFunc(l.conditions(other), func(need string) bool { return !slices.Contains(have, need) })
}

// conditions returns what must all hold for a file to be built.
func (l *loader) conditions(src *file) []string {
	all := conjuncts(l.constraint(src))
	stem, _, _ := strings.Cut(filepath.Base(src.path), ".")
	words := strings.Split(strings.TrimSuffix(stem, "_test"), "_")
	for i := len(words) - 1; i >= max(1, len(words)-2) && isPlatform(words[i]); i-- {
		all = append(all, words[i])
	}
	return all
}

func conjuncts(expr constraint.Expr) []string {
	switch expr := expr.(type) {
	case nil:
		return nil
	case *constraint.AndExpr:
		return append(conjuncts(expr.X), conjuncts(expr.Y)...)
	}
	return []string{expr.String()}
}

// isPlatform reports whether word is a GOOS or a GOARCH. go/build keeps its
// lists private, but excludes a file named for one from a build for none.
func isPlatform(word string) bool {
	nowhere := build.Context{OpenFile: func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("package p")), nil }}
	match, _ := nowhere.MatchFile("", "x_"+word+".go")
	return !match
}
