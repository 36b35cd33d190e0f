package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/operator"
)

var resolveCommand = command{
	name:    "ledger resolve",
	summary: "Store what became of an abandoned call: its results, its error, or that it did not run.",
	setup: func(flags *pflag.FlagSet) action {
		which, found := selectorFlags(flags), findingFlags(flags)
		yes := flags.BoolP("yes", "y", false, "do not ask first")
		return withLedger(func(ctx context.Context, s *session, l ledger.Inspector) error {
			resolution, meaning, err := found.resolution()
			if err != nil {
				return err
			}
			c, err := which.find(ctx, l)
			if err != nil {
				return err
			}
			if c.State != operator.Abandoned { // Resolve would say so too, but only after the question
				return fmt.Errorf("%w, and this one is %s", operator.ErrNotAbandoned, c.State)
			}
			if err := printTable(s.stderr, append(describe(c), []string{"will store", meaning})); err != nil {
				return err
			}
			fmt.Fprint(s.stderr, resolveWarning)
			if !*yes {
				if err := s.confirm("Resolve this call?"); err != nil {
					return err
				}
			}
			if err := operator.Resolve(ctx, l, c, resolution); err != nil {
				return err
			}
			resolved, err := operator.FindID(ctx, l, c.ID)
			if err != nil {
				return fmt.Errorf("the call is resolved, and could not be read back: %w", err)
			}
			resolved.Name = c.Name
			return s.print(viewOf(resolved), describe(resolved))
		})
	},
}

const resolveWarning = `
Retries and settles of this call will get that answer. This cannot be undone.
If the call's server was only paused, it can no longer change the record, but the
method's effect may still happen. Make sure that the process is gone.

`

// A finding is the flags that say what became of a call.
type finding struct {
	results                  []string
	declared                 string
	noResults, notRun        bool
	error, body, contentType string
	status                   int
	grpcReply                []byte
	flags                    *pflag.FlagSet
}

func findingFlags(flags *pflag.FlagSet) *finding {
	f := &finding{flags: flags}
	flags.StringArrayVar(&f.results, "result", nil, "it ran and returned this `JSON`; give one for each result")
	flags.BoolVar(&f.noResults, "succeeded", false, "it ran and returned nil, and the method has no other result")
	flags.StringVar(&f.error, "error", "", "it ran and returned an error with this `text`")
	flags.StringVar(&f.declared, "declared", "", "with --error, the declared error that matches: `NAME`, or NAME=JSON for a type, or *NAME=JSON for a pointer")
	flags.IntVar(&f.status, "status", 0, "behind the middleware: it ran and answered with this HTTP status")
	flags.StringVar(&f.body, "body", "", "with --status, the response's body")
	flags.StringVar(&f.contentType, "content-type", "application/json", "with --status, the type of the body")
	flags.BytesBase64Var(&f.grpcReply, "grpc-reply", nil, "over gRPC: it ran and returned this message, as protobuf in `base64`")
	flags.BoolVar(&f.notRun, "not-run", false, "it had no effect; store a fence, so that the caller may redo it")
	return f
}

// resolution returns what the flags say, and the same in words.
func (f *finding) resolution() (r operator.Resolution, meaning string, err error) {
	replied := f.flags.Changed("grpc-reply") // an empty message has no bytes
	given := slices.DeleteFunc([]bool{f.results != nil, f.noResults, f.error != "", f.status != 0, replied, f.notRun}, func(set bool) bool { return !set })
	switch {
	case len(given) != 1:
		return r, "", errors.New("say what became of the call with one of --result, --succeeded, --error, --status, --grpc-reply and --not-run")
	case f.declared != "" && f.error == "" || f.body != "" && f.status == 0:
		return r, "", errors.New("--declared goes with --error, and --body with --status")
	case f.notRun:
		return operator.NotRun(), "a fence: the call did not run", nil
	case replied:
		r, err = operator.GRPCReply(f.grpcReply)
		return r, fmt.Sprintf("a gRPC reply of %d bytes", len(f.grpcReply)), err
	case f.status != 0:
		r, err = operator.Response(f.status, f.contentType, []byte(f.body))
		return r, strings.TrimSuffix(fmt.Sprintf("the response %d %s", f.status, f.body), " "), err
	case f.error != "":
		var fields []byte
		name, text, isType := strings.Cut(f.declared, "=")
		if isType {
			fields = []byte(text)
		}
		r, err = operator.Failure(f.error, name, fields)
		return r, strings.TrimSpace(fmt.Sprintf("the error %q %s", f.error, f.declared)), err
	}
	values := make([][]byte, len(f.results))
	for i, result := range f.results {
		values[i] = []byte(result)
	}
	r, err = operator.Result(values...)
	return r, "success, with the results (" + strings.Join(f.results, ", ") + ")", err
}
