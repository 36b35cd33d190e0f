package main

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/cmd/dogen/internal/explain"
)

var explainCommand = command{
	name:    "explain",
	args:    "[packages]",
	summary: "Print each method's policy, where it came from, and its worst case.",
	setup: func(flags *pflag.FlagSet) action {
		format := flags.String("format", "text", "text, markdown or json")
		tags := tagsFlag(flags)
		return func(ctx context.Context, out console, patterns []string) error {
			write := explain.Formats[*format]
			if write == nil {
				return fmt.Errorf("unknown format %q; use text, markdown or json", *format)
			}
			program, err := load(ctx, out, *tags, patterns)
			if err != nil {
				return err
			}
			return write(explain.New(program, relative), out.stdout)
		}
	},
}
