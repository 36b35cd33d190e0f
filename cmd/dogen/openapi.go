package main

import (
	"context"
	"os"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/cmd/dogen/internal/openapi"
)

var openapiCommand = command{
	name:    "openapi",
	args:    "[packages]",
	summary: "Print an OpenAPI 3.1 document, for callers in other languages.",
	setup: func(flags *pflag.FlagSet) action {
		var cfg openapi.Config
		output := flags.StringP("output", "o", "", "write the document to this `file`")
		flags.StringVar(&cfg.Title, "title", "", "the document's `title` (default the services' names)")
		flags.StringVar(&cfg.Version, "api-version", "0.0.0", "the `version` of your API")
		flags.StringArrayVar(&cfg.Servers, "server", nil, "a `URL` under which the dispatchers are mounted; may be repeated")
		tags := tagsFlag(flags)
		return func(ctx context.Context, out console, patterns []string) error {
			api, err := loadAPI(ctx, out, *tags, patterns)
			if err != nil {
				return err
			}
			document, err := openapi.Write(api, cfg)
			if err != nil {
				return err
			}
			if *output != "" {
				return os.WriteFile(*output, document, 0o666)
			}
			_, err = out.stdout.Write(document)
			return err
		}
	},
}
