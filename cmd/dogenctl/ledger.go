package main

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/ledger"
	"github.com/dogen/dogen/runtime/operator"
)

var statusCommand = command{
	name:    "ledger status",
	summary: "Print the ledger's format, its horizons, and how many records are in each state.",
	setup: func(*pflag.FlagSet) action {
		return withLedger(func(ctx context.Context, s *session, l ledger.Inspector) error {
			status, err := l.Status(ctx)
			if err != nil {
				return err
			}
			rows := [][]string{
				{"format", strconv.Itoa(status.Format)},
				{"clock", formatTime(status.Now)},
				{"horizon of random keys", formatTime(status.RandomHorizon)},
				{"horizon of chosen keys", formatTime(status.ChosenHorizon)},
				{"oldest record", formatTime(status.Oldest)},
			}
			counts := map[string]int{"fenced": status.Fences}
			for _, state := range []ledger.State{ledger.Running, ledger.Abandoned, ledger.Finished, ledger.Taken} {
				counts[state.String()] = status.Counts[state]
			}
			for _, state := range slices.Sorted(maps.Keys(counts)) {
				rows = append(rows, []string{state, strconv.Itoa(counts[state])})
			}
			return s.print(struct {
				Format        int            `json:"format"`
				Now           time.Time      `json:"now"`
				RandomHorizon time.Time      `json:"randomHorizon"`
				ChosenHorizon time.Time      `json:"chosenHorizon"`
				Oldest        time.Time      `json:"oldest,omitzero"`
				Counts        map[string]int `json:"counts"`
			}{status.Format, status.Now.UTC(), status.RandomHorizon.UTC(), status.ChosenHorizon.UTC(), status.Oldest.UTC(), counts}, rows)
		})
	},
}

var listCommand = command{
	name:    "ledger list",
	summary: "List the calls that are running or were abandoned, oldest first.",
	setup: func(flags *pflag.FlagSet) action {
		limit := countFlag(flags, "limit", 1000, "the most calls to list")
		return withLedger(func(ctx context.Context, s *session, l ledger.Inspector) error {
			calls, err := operator.List(ctx, l, *limit+1)
			if err != nil {
				return err
			}
			if len(calls) > *limit {
				calls = calls[:*limit]
				defer fmt.Fprintf(s.stderr, "dogenctl: there are more than these %d calls; raise --limit\n", *limit)
			}
			views, rows := []callView{}, [][]string{{"ID", "STATE", "AGE", "SERVICE", "METHOD", "CALLER", "OBJECT", "KEY"}}
			for _, c := range calls {
				v := viewOf(c)
				views = append(views, v)
				rows = append(rows, []string{v.ID, string(c.State), c.Age.Round(time.Second).String(), c.Service, c.Method, c.Caller, c.Object, c.Key})
			}
			return s.print(views, rows)
		})
	},
}

var showCommand = command{
	name:    "ledger show",
	summary: "Show one call, by its ticket, by its name, or by the ID that list gives.",
	setup: func(flags *pflag.FlagSet) action {
		which := selectorFlags(flags)
		return withLedger(func(ctx context.Context, s *session, l ledger.Inspector) error {
			c, err := which.find(ctx, l)
			if err != nil {
				return err
			}
			return s.print(viewOf(c), describe(c))
		})
	},
}

// A selector is the flags that say which call is meant.
type selector struct {
	id, ticket string
	name       operator.Name
}

func selectorFlags(flags *pflag.FlagSet) *selector {
	which := new(selector)
	flags.StringVar(&which.id, "id", "", "the record's ID, from dogenctl ledger list")
	flags.StringVar(&which.ticket, "ticket", "", "the call's ticket, from do.TicketOf")
	flags.StringVar(&which.name.Service, "service", "", "the service, such as cart.Cart; http/ behind the middleware; grpc/bank.Bank for gRPC")
	flags.StringVar(&which.name.Method, "method", "", "the method, such as Checkout or POST")
	flags.StringVar(&which.name.Caller, "caller", "", "the caller, if the server has do.WithCaller")
	flags.StringVar(&which.name.Object, "object", "", "the object's name, or the path behind the middleware")
	flags.StringVar(&which.name.Key, "key", "", "the idempotency key")
	return which
}

func (which *selector) find(ctx context.Context, l ledger.Inspector) (c operator.Call, err error) {
	name := which.name
	switch {
	case which.id != "":
		id, err := hex.DecodeString(which.id)
		if err != nil || len(id) != len(c.ID) {
			return c, fmt.Errorf("--id must be %d hexadecimal digits, as dogenctl ledger list prints them", 2*len(c.ID))
		}
		if which.ticket != "" || name != (operator.Name{}) {
			return c, errors.New("give --id alone, or else a ticket or a name")
		}
		return operator.FindID(ctx, l, ledger.Digest(id))
	case which.ticket != "":
		if name, err = which.nameOfTicket(); err != nil {
			return c, err
		}
	case name == operator.Name{}:
		return c, errors.New("say which call: --id, --ticket, or --service, --method and --key")
	}
	if c, err = operator.Find(ctx, l, name); errors.Is(err, operator.ErrNoRecord) {
		err = fmt.Errorf("%w for the caller %q. That does not prove that it has not run: check --caller and --object, or settle it", err, name.Caller)
	}
	return c, err
}

// nameOfTicket returns the name of the ticket's call. The other flags may fill in what
// the ticket lacks, and must not contradict it.
func (which *selector) nameOfTicket() (operator.Name, error) {
	name, err := operator.NameOf(do.Ticket(which.ticket))
	fill := func(flag string, part *string, given string) {
		if *part = cmp.Or(*part, given); err == nil && given != "" && given != *part {
			err = fmt.Errorf("the ticket is for another %s than --%[1]s names", flag)
		}
	}
	fill("service", &name.Service, which.name.Service)
	fill("method", &name.Method, which.name.Method)
	fill("caller", &name.Caller, which.name.Caller)
	fill("object", &name.Object, which.name.Object)
	fill("key", &name.Key, which.name.Key)
	return name, err
}

// A callView is a call as --format json prints it.
type callView struct {
	ID         string         `json:"id"`
	State      operator.State `json:"state"`
	Service    string         `json:"service,omitzero"`
	Method     string         `json:"method,omitzero"`
	Caller     string         `json:"caller,omitzero"`
	Object     string         `json:"object,omitzero"`
	Key        string         `json:"key,omitzero"`
	Date       time.Time      `json:"date"`
	AgeSeconds float64        `json:"ageSeconds"`
	Status     int            `json:"status,omitzero"`
	Body       string         `json:"body,omitzero"`
}

func viewOf(c operator.Call) callView {
	return callView{hex.EncodeToString(c.ID[:]), c.State, c.Service, c.Method, c.Caller, c.Object, c.Key, c.Date.UTC(), c.Age.Seconds(), c.Status, string(c.Body)}
}

// describe returns a call as the rows of a table.
func describe(c operator.Call) [][]string {
	rows := [][]string{
		{"id", hex.EncodeToString(c.ID[:])}, {"state", string(c.State)},
		{"service", c.Service}, {"method", c.Method}, {"caller", c.Caller}, {"object", c.Object}, {"key", c.Key},
		{"date", formatTime(c.Date)}, {"age", c.Age.Round(time.Second).String()},
	}
	if c.Status != 0 {
		rows = append(rows, []string{"status", strconv.Itoa(c.Status)}, []string{"body", string(c.Body)})
	}
	return rows
}
