package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/cmd/dogen/internal/baseline"
	"github.com/dogen/dogen/cmd/dogen/internal/breaking"
	"github.com/dogen/dogen/internal/gen/describe"
	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/parser"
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

func findBreaking(ctx context.Context, out console, against string, tags, patterns []string) ([]breaking.Finding, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if len(patterns) == 0 {
		patterns = []string{"./..."}
		if baseline.Enclosing(dir, "go.mod") == "" && baseline.Enclosing(dir, "go.work") != "" {
			patterns = []string{"work"} // the go command refuses ./... outside a module
		}
	}
	old, err := baseline.Open(ctx, dir, against)
	if err != nil {
		return nil, err
	}
	defer old.Close()
	oldFailed := func(err error) error {
		return fmt.Errorf("the old version, %q, does not load:\n%s", against, strings.ReplaceAll(err.Error(), old.Root+string(os.PathSeparator), ""))
	}
	oldConfig, newConfig := parser.Config{Dir: old.Dir, Tags: tags, Env: old.Env}, parser.Config{Tags: tags}

	// A package may be new or gone, so a pattern need only match in one version.
	var oldPatterns, newPatterns []string
	for _, pattern := range patterns {
		isNew, err := matches(ctx, newConfig, pattern)
		if err != nil {
			return nil, err
		}
		isOld := false
		if !old.Missing {
			if isOld, err = matches(ctx, oldConfig, old.Old(pattern)); err != nil {
				return nil, oldFailed(err)
			}
		}
		if isOld {
			oldPatterns = append(oldPatterns, old.Old(pattern))
		}
		if isNew || !isOld { // if neither has it, loading says why
			newPatterns = append(newPatterns, pattern)
		}
	}
	root := cmp.Or(baseline.Enclosing(dir, ".git"), baseline.Enclosing(dir, "go.work"), baseline.Enclosing(dir, "go.mod"), dir)
	after, err := loadVersion(ctx, newConfig, root, newPatterns)
	if err != nil {
		return nil, fmt.Errorf("the working tree does not load:\n%w", err)
	}
	before, err := loadVersion(ctx, oldConfig, old.Root, oldPatterns)
	if err != nil {
		return nil, oldFailed(err)
	}
	if len(before.API.Services) == 0 {
		fmt.Fprintf(out.stderr, "dogen: %q has no service in %s, so there is nothing to compare\n", against, strings.Join(patterns, " "))
	}
	findings, err := breaking.Compare(before, after)
	for i, f := range findings {
		if f.Rule == breaking.ServiceGone {
			f.Pos.Filename = old.New(f.Pos.Filename)
		}
		findings[i].Pos.Filename = relative(f.Pos.Filename)
	}
	return findings, err
}

// matches reports whether a pattern matches a package that has source files.
func matches(ctx context.Context, cfg parser.Config, pattern string) (bool, error) {
	args := []string{"list", "-e", "-find", "-buildvcs=false", "-f={{if or .GoFiles .CgoFiles .InvalidGoFiles}}found{{end}}"}
	if len(cfg.Tags) > 0 {
		args = append(args, "-tags="+strings.Join(cfg.Tags, ","))
	}
	cmd := exec.CommandContext(ctx, "go", append(args, "--", pattern)...)
	cmd.Dir = cfg.Dir
	cmd.Env = append(cmd.Environ(), cfg.Env...)
	found, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	return len(found) > 0, err
}

// loadVersion describes the services of some packages, or of none. Warnings are
// the generator's to print.
func loadVersion(ctx context.Context, cfg parser.Config, root string, patterns []string) (breaking.Version, error) {
	v := breaking.Version{API: &shape.API{}, Root: root}
	if len(patterns) == 0 {
		return v, nil
	}
	program, err := parser.Load(ctx, cfg, patterns...)
	if err != nil {
		return v, err
	}
	for _, d := range program.Diagnostics {
		if cfg.Dir == "" {
			d.Pos.Filename = relative(d.Pos.Filename)
		}
		if !d.Warning {
			err = errors.Join(err, errors.New(d.String()))
		}
	}
	if err != nil {
		return v, err
	}
	v.Files = slices.Concat(slices.Collect(maps.Values(program.GoFiles))...)
	v.API, err = describe.API(program)
	return v, err
}
