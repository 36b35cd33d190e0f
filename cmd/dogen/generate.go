package main

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/pflag"

	"github.com/dogen/dogen/generator"
)

var generateCommand = command{
	args:    "[packages]",
	summary: "Write cart.dogen.go beside each cart.go that has an annotated interface.",
	setup: func(flags *pflag.FlagSet) action {
		check := flags.Bool("check", false, "write nothing; print a diff and exit 1 if any output is out of date")
		tags := tagsFlag(flags)
		showVersion := flags.Bool("version", false, "print the version")
		return func(ctx context.Context, out console, patterns []string) error {
			if *showVersion {
				fmt.Fprintln(out.stdout, "dogen", version())
				return nil
			}
			program, err := load(ctx, out, *tags, patterns)
			if err != nil {
				hintAtSubcommands(out, patterns)
				return err
			}
			changes, err := generator.Plan(program)
			if err != nil {
				return err
			}
			if *check {
				return printDiffs(out, slices.DeleteFunc(changes, removesPlaceholder))
			}
			return generator.Apply(deferRemovals(changes))
		}
	},
}

// hintAtSubcommands explains a failed load whose first pattern is a bare word,
// which the go command looks for in the standard library.
func hintAtSubcommands(out console, patterns []string) {
	if len(patterns) > 0 && patterns[0] != "all" && !strings.ContainsAny(patterns[0], `./\`) {
		fmt.Fprintf(out.stderr, "dogen: %q is not a subcommand; for a folder write ./%[1]s, or see dogen --help\n", patterns[0])
	}
}

func printDiffs(out console, changes []generator.Change) error {
	if len(changes) == 0 {
		return nil
	}
	for _, c := range changes {
		name := filepath.ToSlash(relative(c.Path))
		fmt.Fprintf(out.stdout, "%s", diff.Diff(name+" (on disk)", c.Old, name+" (generated)", c.New))
	}
	fmt.Fprintln(out.stderr, "dogen: generated code is out of date; run dogen without --check")
	return exitCode(exitFound)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
