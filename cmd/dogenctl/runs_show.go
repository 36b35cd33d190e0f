package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/runtime/flow"
)

var runsListCommand = command{
	name:    "runs list",
	summary: "List the runs of orchestrators, oldest first.",
	setup: func(flags *pflag.FlagSet) action {
		var f flow.Filter
		flags.StringVar((*string)(&f.Status), "status", "", "only those that are running, stopped, succeeded or failed")
		flags.StringVar(&f.Orchestrator, "orchestrator", "", "only those of the orchestrator with this `name`")
		flags.StringVar(&f.Process, "process", "", "only those that the process with this `name` drove last")
		limit := countFlag(flags, "limit", 1000, "the most runs to list")
		offset := countFlag(flags, "offset", 0, "how many runs to skip")
		return withEngine(func(ctx context.Context, s *session, e *flow.Engine, _ []string) error {
			if !slices.Contains([]flow.Status{"", flow.Running, flow.Stopped, flow.Succeeded, flow.Failed}, f.Status) {
				return fmt.Errorf("--status is %q; write running, stopped, succeeded or failed", f.Status)
			}
			f.Offset, f.Limit = *offset, *limit+1
			runs, err := e.Runs(ctx, f)
			if err != nil {
				return err
			}
			if len(runs) > *limit {
				runs = runs[:*limit]
				defer fmt.Fprintf(s.stderr, "dogenctl: there are more than these %d runs; go on with --offset %d\n", *limit, f.Offset+len(runs))
			}
			views, rows := []runView{}, [][]string{{"ID", "ORCHESTRATOR", "STATUS", "PROCESS", "STARTED", "ENDED", "NOTE"}}
			for _, r := range runs {
				note := cmp.Or(r.Reason, r.Error)
				if note == "" && !r.Due.IsZero() {
					note = "due " + formatTime(r.Due)
				}
				views = append(views, viewOfRun(r))
				rows = append(rows, []string{r.ID, r.Orchestrator, string(r.Status), r.Process, formatTime(r.Started), formatTime(r.Ended), shorten(note)})
			}
			return s.print(views, rows)
		})
	},
}

var runsShowCommand = command{
	name:    "runs show",
	args:    "ID",
	summary: "Print a run and the steps of its history.",
	setup: func(*pflag.FlagSet) action {
		return withRun(func(ctx context.Context, s *session, e *flow.Engine, r flow.Run, _ []string) error {
			history, err := e.History(ctx, r.ID)
			if err != nil {
				return err
			}
			view, rows := historyView{viewOfRun(r), []stepView{}}, [][]string{{"STEP", "NAME", "BEGAN", "TOOK", "OUTCOME"}}
			for _, step := range history {
				view.Steps = append(view.Steps, stepView{step.Step, step.Name, step.Key, step.Began.UTC(), step.Ended.UTC(), step.Result, step.Error})
				rows = append(rows, describeStep(step))
			}
			if err := s.print(view, describeRun(r)); err != nil || s.format != "table" || len(history) == 0 {
				return err
			}
			fmt.Fprintln(s.stdout)
			return printTable(s.stdout, rows)
		})
	},
}

type runView struct {
	ID           string          `json:"id"`
	Orchestrator string          `json:"orchestrator"`
	Status       flow.Status     `json:"status"`
	Reason       string          `json:"reason,omitzero"`
	Process      string          `json:"process,omitzero"`
	Input        json.RawMessage `json:"input,omitempty"`
	Error        string          `json:"error,omitzero"`
	Started      time.Time       `json:"started"`
	Due          time.Time       `json:"due,omitzero"`
	Ended        time.Time       `json:"ended,omitzero"`
}

func viewOfRun(r flow.Run) runView {
	return runView{r.ID, r.Orchestrator, r.Status, r.Reason, r.Process, json.RawMessage(r.Input), r.Error, r.Started.UTC(), r.Due.UTC(), r.Ended.UTC()}
}

type historyView struct {
	runView
	Steps []stepView `json:"steps"`
}

type stepView struct {
	Step   string          `json:"step,omitzero"`
	Name   string          `json:"name"`
	Key    string          `json:"key,omitzero"`
	Began  time.Time       `json:"began,omitzero"`
	Ended  time.Time       `json:"ended,omitzero"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitzero"`
}

// describeRun returns a row for each field that is set.
func describeRun(r flow.Run) [][]string {
	return slices.DeleteFunc([][]string{
		{"id", r.ID},
		{"orchestrator", r.Orchestrator},
		{"status", string(r.Status)},
		{"reason", r.Reason},
		{"error", r.Error},
		{"process", r.Process},
		{"started", formatTime(r.Started)},
		{"due", formatTime(r.Due)},
		{"ended", formatTime(r.Ended)},
		{"input", shorten(r.Input)},
	}, func(row []string) bool { return row[1] == "" })
}

func describeStep(step flow.Entry) []string {
	var took, outcome string
	switch open := step.Ended.IsZero(); {
	case open && step.Error != "":
		outcome = "open; the last try failed: " + step.Error
	case open:
		outcome = "open"
	case step.Error != "":
		outcome = "error: " + step.Error
	case step.Step == "": // a message that no step has read
		return []string{"", step.Name, formatTime(step.Began), "", shorten(bareResult(step.Result))}
	default:
		outcome = strings.TrimSpace("ok " + bareResult(step.Result))
	}
	if !step.Began.IsZero() && !step.Ended.IsZero() {
		took = step.Ended.Sub(step.Began).Round(time.Millisecond).String()
	}
	return []string{step.Step, step.Name, formatTime(step.Began), took, shorten(outcome)}
}

// bareResult returns 1 for {"result":1}, nothing for {}, and several results as they are.
func bareResult(reply json.RawMessage) string {
	var members map[string]json.RawMessage
	if json.Unmarshal(reply, &members) == nil && (len(members) == 0 || len(members) == 1 && members["result"] != nil) {
		return string(members["result"])
	}
	return string(reply)
}

// shorten cuts what would flood a table. The JSON format has all of it.
func shorten(text string) string {
	if short := fmt.Sprintf("%.200s", text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
