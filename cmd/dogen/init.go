package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/cmd/dogen/internal/starter"
)

var initCommand = command{
	name:    "init",
	args:    "[folder]",
	summary: "Write a small working service into a new folder, ./" + starter.Name + " by default.",
	setup:   func(*pflag.FlagSet) action { return initService },
}

func initService(ctx context.Context, out console, args []string) error {
	if len(args) > 1 {
		return errors.New("init takes one folder; see dogen init --help")
	}
	dir, err := filepath.Abs(append(args, starter.Name)[0])
	if err != nil {
		return err
	}
	module, err := starter.FindModule(dir)
	if err != nil {
		return err
	}
	files, err := module.Write(ctx, dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		fmt.Fprintln(out.stdout, "wrote", relative(file))
	}
	if err := runSteps(ctx, out, module.Steps(ctx)); err != nil {
		return err
	}

	folder := filepath.ToSlash(relative(dir))
	if !filepath.IsAbs(folder) && !strings.HasPrefix(folder, ".") {
		folder = "./" + folder
	}
	fmt.Fprintln(out.stdout, "\nNext:")
	next := func(command, why string) { fmt.Fprintf(out.stdout, "  %-24s # %s\n", command, why) }
	if module.Vendored() {
		next("go mod vendor", "copy in what the service imports")
	}
	next("go test "+folder, "lose a reply, and see that the method ran once")
	next("go run "+folder+"/server", "serve it on 127.0.0.1:8080")
	next("go generate ./...", "after each change to the interface")
	return nil
}

func runSteps(ctx context.Context, out console, steps []starter.Step) error {
	for _, step := range steps {
		fmt.Fprintln(out.stderr, step)
		cmd := step.Command(ctx)
		cmd.Stderr = out.stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("the service is written, but go.mod still needs dogen (%w). If its repository is private, set GOPRIVATE. Then run, in %s:\n  %v", err, step.Dir, step)
		}
	}
	for _, step := range steps {
		if step.Note != "" {
			fmt.Fprintln(out.stderr, step.Note)
		}
	}
	return nil
}
