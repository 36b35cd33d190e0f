package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/dogen/dogen/vet"
)

var vetCommand = command{
	name:    "vet",
	args:    "[packages]",
	summary: "Report retries that multiply, misused keys and nondeterministic orchestrators; exit 1 if any.",
	setup: func(flags *pflag.FlagSet) action {
		tags := tagsFlag(flags)
		return func(ctx context.Context, out console, patterns []string) error {
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(100) // unlike generating, this holds a whole program
			}
			findings, err := vet.Check(ctx, vet.Config{Tags: strings.Fields(strings.Join(*tags, " "))}, patterns...)
			if err != nil {
				return err
			}
			for _, f := range findings {
				f.Pos.Filename = relative(f.Pos.Filename)
				fmt.Fprintln(out.stderr, f)
			}
			if len(findings) > 0 {
				return exitCode(exitFound)
			}
			return nil
		}
	},
}

// serveGoVet does not return if the arguments are those that go vet gives to a
// -vettool: it asks for a version and for flags, and then names a file that
// describes one package.
func serveGoVet(args []string) {
	if len(args) == 0 {
		return
	}
	if last := args[len(args)-1]; last == "-V=full" || last == "-flags" || strings.HasSuffix(last, "vet.cfg") {
		unitchecker.Main(vet.Analyzer)
	}
}
