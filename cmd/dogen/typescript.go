package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/cmd/dogen/internal/typescript"
	"github.com/dogen/dogen/generator"
	"github.com/dogen/dogen/internal/gen/model"
)

var typescriptCommand = command{
	name:    "typescript",
	args:    "[packages]",
	summary: "Print a TypeScript client that retries as a Go stub does.",
	setup: func(flags *pflag.FlagSet) action {
		output := flags.StringP("output", "o", "", "write the client to this `file`")
		check := flags.Bool("check", false, "write nothing; print a diff and exit 1 if the file is out of date")
		tags := tagsFlag(flags)
		return func(ctx context.Context, out console, patterns []string) error {
			if *check && *output == "" {
				return errors.New("--check needs the file to compare with, as in -o client.ts")
			}
			api, err := loadAPI(ctx, out, *tags, patterns)
			if err != nil {
				return err
			}
			client, err := typescript.Write(api)
			if err != nil {
				return err
			}
			if *output == "" {
				_, err = out.stdout.Write(client)
				return err
			}
			changes, err := planClient(*output, client)
			if err != nil {
				return err
			}
			if *check {
				return printDiffs(out, changes)
			}
			return generator.Apply(changes)
		}
	},
}

// planClient returns the change that makes a file hold client, if it needs one.
func planClient(path string, client []byte) ([]generator.Change, error) {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	old = bytes.ReplaceAll(bytes.TrimPrefix(old, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	switch {
	case bytes.Equal(old, client):
		return nil, nil
	case len(old) > 0 && !bytes.Contains(old, []byte(model.Header)):
		return nil, fmt.Errorf("dogen did not write %s; remove it, or choose another name", path)
	}
	return []generator.Change{{Path: path, Old: old, New: client}}, nil
}
