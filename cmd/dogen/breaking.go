package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/cmd/dogen/internal/breaking"
)

var breakingCommand = command{
	name:    "breaking",
	args:    "--against REF [packages]",
	summary: "Report changes that harm calls or stored records during a deploy; exit 1 if any.",
	details: `
The packages are ./... unless you name some. To accept a finding, write
//do:ignore and your reason on the line that it names, or directly above.

Exit codes: 0 no findings, 1 findings, 2 trouble.
`,
	setup: func(flags *pflag.FlagSet) action {
		against := flags.String("against", "", "the deployed version: a git revision or a folder (`REF`)")
		format := flags.String("format", "text", "print findings as text or as `json`")
		tags := tagsFlag(flags)
		return func(ctx context.Context, out console, patterns []string) error {
			write := breaking.WriteText
			switch {
			case *against == "":
				return errors.New("--against is missing; name the deployed version, as in --against origin/main")
			case *format == "json":
				write = breaking.WriteJSON
			case *format != "text":
				return fmt.Errorf("unknown format %q; use text or json", *format)
			}
			findings, err := findBreaking(ctx, out, *against, strings.Fields(strings.Join(*tags, " ")), patterns)
			if err != nil {
				return err
			}
			if err := write(out.stdout, findings); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f breaking.Finding) bool { return !f.Warning }) {
				return exitCode(exitFound)
			}
			return nil
		}
	},
}
