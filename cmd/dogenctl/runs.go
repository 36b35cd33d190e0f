package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/flow"
)

var runsCommands = []command{
	runsListCommand,
	runsShowCommand,
	runsSignalCommand,
	change{
		verb: "cancel", summary: "End a run's context, so that it compensates and finishes.",
		from: []flow.Status{flow.Running, flow.Stopped}, ask: true, apply: (*flow.Engine).Cancel,
	}.command(),
	change{
		verb: "stop", summary: "Set a run aside where it is, until it is resumed.",
		from: []flow.Status{flow.Running, flow.Stopped}, apply: (*flow.Engine).Stop,
	}.command(),
	change{
		verb: "resume", summary: "Continue a stopped run.",
		from: []flow.Status{flow.Running, flow.Stopped}, apply: (*flow.Engine).Resume,
	}.command(),
	change{
		verb: "delete", summary: "Remove a run that is not running, with its history.",
		from: []flow.Status{flow.Stopped, flow.Succeeded, flow.Failed}, ask: true, apply: (*flow.Engine).Delete,
	}.command(),
}

// withEngine returns the action that opens the histories for act. The engine is never
// launched, so it drives no run.
func withEngine(act func(ctx context.Context, s *session, e *flow.Engine, args []string) error) action {
	return func(ctx context.Context, s *session, args []string) error {
		if scheme, err := schemeOf(s.db); err != nil {
			return err
		} else if scheme != "" && scheme != "postgres" {
			return fmt.Errorf("runs are not kept in %.20q; give a postgres:// URL, or the path of an SQLite file", scheme)
		}
		e, err := flow.OpenExisting(ctx, s.db, flow.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			return err
		}
		defer e.Close()
		return act(ctx, s, e, args)
	}
}

// withRun is withEngine for a command whose first argument is a run's id.
func withRun(act func(ctx context.Context, s *session, e *flow.Engine, r flow.Run, rest []string) error) action {
	return withEngine(func(ctx context.Context, s *session, e *flow.Engine, args []string) error {
		r, err := findRun(ctx, e, args[0])
		if err != nil {
			return err
		}
		return act(ctx, s, e, r, args[1:])
	})
}

func findRun(ctx context.Context, e *flow.Engine, id string) (flow.Run, error) {
	if id == "" { // as a filter it would select every run
		return flow.Run{}, errors.New("the run's id is empty")
	}
	runs, err := e.Runs(ctx, flow.Filter{ID: id})
	if err != nil {
		return flow.Run{}, err
	}
	if len(runs) == 0 {
		return flow.Run{}, fmt.Errorf("no run has the id %.255q", id)
	}
	return runs[0], nil
}

var runsSignalCommand = command{
	name:    "runs signal",
	args:    "ID NAME JSON",
	summary: "Send a run a signal, which flow.Wait receives.",
	setup: func(flags *pflag.FlagSet) action {
		key := flags.String("key", "", "a signal that is sent again with this key counts once")
		return withRun(func(ctx context.Context, s *session, e *flow.Engine, r flow.Run, rest []string) error {
			var value json.RawMessage
			if err := json.Unmarshal([]byte(rest[1]), &value); err != nil {
				return fmt.Errorf(`the value is not JSON, in which a string is written '"like this"': %w`, err)
			}
			if flags.Changed("key") {
				ctx = do.WithKey(ctx, *key)
			}
			if err := e.Signal(ctx, r.ID, rest[0], value); err != nil {
				return err
			}
			return s.printDone(r, "signal")
		})
	},
}

// A change is a command that calls one method of the engine on one run.
type change struct {
	verb, summary string
	from          []flow.Status // the statuses in which it makes sense
	ask           bool          // it cannot be undone
	apply         func(*flow.Engine, context.Context, string) error
}

func (c change) command() command {
	return command{name: "runs " + c.verb, args: "ID", summary: c.summary, setup: func(flags *pflag.FlagSet) action {
		yes := !c.ask
		if c.ask {
			flags.BoolVarP(&yes, "yes", "y", false, "do not ask first")
		}
		return withRun(func(ctx context.Context, s *session, e *flow.Engine, r flow.Run, _ []string) error {
			if !slices.Contains(c.from, r.Status) {
				return fmt.Errorf("cannot %s run %q, whose status is %s", c.verb, r.ID, r.Status)
			}
			if !yes {
				if err := printTable(s.stderr, describeRun(r)); err != nil {
					return err
				}
				if err := s.confirm("\nDo you want to " + c.verb + " this run? That cannot be undone."); err != nil {
					return err
				}
			}
			if err := c.apply(e, ctx, r.ID); err != nil {
				return err
			}
			return s.printDone(r, c.verb)
		})
	}}
}

// printDone says that the database has accepted a command for r.
func (s *session) printDone(r flow.Run, verb string) error {
	return s.print(map[string]string{"id": r.ID, "accepted": verb}, [][]string{{"id", r.ID}, {"accepted", verb}})
}
