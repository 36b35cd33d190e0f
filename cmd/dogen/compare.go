package main

// This file loads the two versions that dogen breaking compares.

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

	"github.com/dogen/dogen/cmd/dogen/internal/baseline"
	"github.com/dogen/dogen/cmd/dogen/internal/breaking"
	"github.com/dogen/dogen/internal/gen/describe"
	"github.com/dogen/dogen/internal/gen/shape"
	"github.com/dogen/dogen/parser"
)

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
	named := before.API.Services
	if slices.ContainsFunc(after.API.Services, func(s shape.Service) bool { return !hasService(named, s.Name) }) {
		if before, err = withMoved(ctx, before, after, old, tags); err != nil {
			fmt.Fprintf(out.stderr, "dogen: a service that looks new may have moved here, and the other packages cannot be searched for it:\n%v\n", err)
		}
	}
	if len(before.API.Services) == 0 {
		fmt.Fprintf(out.stderr, "dogen: %q has no service in %s, so there is nothing to compare\n", against, strings.Join(patterns, " "))
	}
	findings, err := breaking.Compare(before, after)
	findings = slices.DeleteFunc(findings, func(f breaking.Finding) bool {
		return f.Rule == breaking.ServiceGone && !hasService(named, f.Affects[0])
	})
	for i, f := range findings {
		if f.Rule == breaking.ServiceGone {
			f.Pos.Filename = old.New(f.Pos.Filename)
		}
		findings[i].Pos.Filename = relative(f.Pos.Filename)
	}
	return findings, err
}

// withMoved adds to before the old services that may have moved into after's packages:
// all in the module or workspace, but for those that still stand somewhere else.
func withMoved(ctx context.Context, before, after breaking.Version, old *baseline.Tree, tags []string) (breaking.Version, error) {
	oldConfig := parser.Config{Dir: old.Dir, Tags: tags, Env: old.Env}
	if old.Missing {
		oldConfig.Dir = old.Root
	}
	if found, _ := matches(ctx, oldConfig, "work"); !found { // the old version has no module, or an empty one
		return before, nil
	}
	allOld, err := loadVersion(ctx, oldConfig, old.Root, []string{"work"})
	if err != nil {
		return before, err
	}
	allNew, err := loadVersion(ctx, parser.Config{Tags: tags}, after.Root, []string{"work"})
	if err != nil {
		return before, err
	}
	moved := slices.DeleteFunc(allOld.API.Services, func(s shape.Service) bool {
		return hasService(before.API.Services, s.Name) || hasService(allNew.API.Services, s.Name) && !hasService(after.API.Services, s.Name)
	})
	if len(moved) == 0 {
		return before, nil
	}
	allOld.API.Services = slices.Concat(before.API.Services, moved)
	return allOld, nil
}

func hasService(services []shape.Service, name string) bool {
	return slices.ContainsFunc(services, func(s shape.Service) bool { return s.Name == name })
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
