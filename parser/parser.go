// Package parser finds the Go interfaces that carry //do: directives, and checks
// their directives, signatures and types.
package parser

import (
	"context"
	"go/token"
	"go/types"
	"strings"

	"github.com/dogen/dogen/internal/gen/inherit"
	"github.com/dogen/dogen/internal/gen/model"
)

// Config says how packages are found. The zero value uses the current
// directory and the go command's own settings.
type Config struct {
	Dir  string   // where the go command runs
	Tags []string // build tags
	Env  []string // added to the go command's environment, each as "KEY=value"
}

// Load reads the packages that the go command matches to patterns, with their
// tests, and returns what the generator needs. No pattern means ".".
//
// What is wrong in the source comes back all at once, in the result's
// Diagnostics. The error is for packages that cannot be listed or read. Load
// ignores earlier output, and errors that no annotated interface reaches.
func Load(ctx context.Context, cfg Config, patterns ...string) (*model.Program, error) {
	l := &loader{ctx: ctx, dir: cfg.Dir, env: cfg.Env, fset: token.NewFileSet(), vouched: map[types.Object]bool{}}
	if len(cfg.Tags) > 0 {
		l.flags = []string{"-tags=" + strings.Join(cfg.Tags, ",")}
	}
	l.resolver = inherit.New(l.fset, l.locate)

	folders, err := l.readFolders(patterns)
	if err != nil {
		return nil, err
	}
	if err := l.loadImports(folders); err != nil {
		return nil, err
	}
	program := &model.Program{Fset: l.fset, Vouched: l.vouched}
	for _, f := range folders {
		program.Packages = append(program.Packages, l.packages(f)...)
		program.Stale = append(program.Stale, f.stale()...)
	}
	program.GoFiles = l.goFiles(folders) // only now, since //do:errors may have loaded more
	program.Diagnostics = l.diags.Sorted()
	return program, ctx.Err()
}

// loader is the state of one Load.
//
// It lists the packages, parses and checks them itself, and has the go command
// compile only what their sources import. Loading the packages themselves would
// compile each with its tests and its old output, and so with net/http, which
// takes several times as long and fails once that output is out of date.
type loader struct {
	ctx      context.Context
	dir      string
	env      []string
	flags    []string
	fset     *token.FileSet
	resolver *inherit.Resolver
	imports  imports
	vouched  map[types.Object]bool
	diags    model.Diagnostics
}

func (l *loader) errorf(pos token.Pos, format string, args ...any) {
	l.diags.Errorf(l.fset.Position(pos), format, args...)
}

func (l *loader) warnf(pos token.Pos, format string, args ...any) {
	l.diags.Warnf(l.fset.Position(pos), format, args...)
}
