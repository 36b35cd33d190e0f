package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/internal/gen/describe"
	"github.com/dogen/dogen/internal/gen/model"
	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/parser"
)

// tagsFlag declares --tags, for a command that loads packages.
func tagsFlag(flags *pflag.FlagSet) *[]string {
	return flags.StringSlice("tags", nil, "build `tags`, separated by commas")
}

// load reads the packages and prints their diagnostics. It fails if any is an
// error.
func load(ctx context.Context, out console, tags, patterns []string) (*model.Program, error) {
	var split []string
	for _, tag := range tags {
		split = append(split, strings.Fields(tag)...) // the go command takes spaces too
	}
	program, err := parser.Load(ctx, parser.Config{Tags: split}, patterns...)
	if err != nil {
		return nil, err
	}
	for _, d := range program.Diagnostics {
		d.Pos.Filename = relative(d.Pos.Filename)
		fmt.Fprintln(out.stderr, d)
	}
	if program.Diagnostics.Failed() {
		return nil, exitCode(exitTrouble)
	}
	return program, nil
}

// loadAPI is load for a command that needs only what crosses the wire.
func loadAPI(ctx context.Context, out console, tags, patterns []string) (*shape.API, error) {
	program, err := load(ctx, out, tags, patterns)
	if err != nil {
		return nil, err
	}
	return describe.API(program)
}

// relative shortens a path as the go command does: to one from the current
// directory, if that is shorter.
func relative(path string) string {
	dir, _ := os.Getwd() // without it Rel fails, and the path stays whole
	if rel, err := filepath.Rel(dir, path); err == nil && len(rel) < len(path) {
		return rel
	}
	return path
}
