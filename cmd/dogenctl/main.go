// Command dogenctl lets an operator look into a ledger, resolve abandoned calls, and
// manage the runs of orchestrators. It is apart from dogen so that the generator links
// no database driver. Run dogenctl --help for its commands.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A command is one thing that dogenctl does, such as "ledger status".
type command struct {
	name    string
	args    string // what follows the flags in the usage line
	summary string // one line

	// setup declares the command's own flags, and returns what to run once they are parsed.
	setup func(*pflag.FlagSet) action
}

type action func(ctx context.Context, s *session, args []string) error

var commands = append([]command{statusCommand, listCommand, showCommand, resolveCommand}, runsCommands...)

// A session is one run of a command: where it reads and prints, and the flags that
// every command has.
type session struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	db             string
	format         string
}

func main() {
	s := &session{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, db: os.Getenv("DOGEN_DB")}
	os.Exit(s.main(context.Background(), os.Args[1:]))
}

// errDeclined ends a command whose question was not answered with yes.
var errDeclined = errors.New("nothing was changed")

// main returns the exit code.
func (s *session) main(ctx context.Context, args []string) int {
	err := s.run(ctx, args)
	if err == nil {
		return 0
	}
	fmt.Fprintln(s.stderr, "dogenctl:", printable(err.Error()))
	if errors.Is(err, errDeclined) {
		return 1
	}
	return 2
}

func (s *session) run(ctx context.Context, args []string) error {
	name := strings.Join(args[:min(2, len(args))], " ")
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	switch {
	case i >= 0:
	case len(args) == 0 || slices.ContainsFunc(args, func(arg string) bool { return arg == "--help" || arg == "-h" || arg == "help" }):
		return s.help()
	default:
		return errors.New("no such command; see dogenctl --help") // the words may hold a password
	}

	c, flags := commands[i], pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	db := flags.String("db", "", "the database's `path or URL`; by default $DOGEN_DB")
	flags.StringVar(&s.format, "format", "table", "table or json")
	act := c.setup(flags)
	help := flags.BoolP("help", "h", false, "print this help")
	switch err := flags.Parse(args[2:]); {
	case err != nil:
		return fmt.Errorf("%w; see dogenctl %s --help", err, name)
	case *help:
		_, err := fmt.Fprintf(s.stdout, "Usage: %s\n\n%s\n\n%s", strings.TrimSpace("dogenctl "+name+" [flags] "+c.args), c.summary, flags.FlagUsages())
		return err
	case s.format != "table" && s.format != "json":
		return fmt.Errorf("--format is %q; write table or json", s.format)
	case flags.Changed("db") && *db == "": // as from a shell variable that is not set
		return errors.New("--db is empty; name the database, or leave the flag out to use DOGEN_DB")
	case c.args == "" && flags.NArg() > 0:
		return fmt.Errorf("dogenctl %s takes only flags; name the database with --db", name)
	case flags.NArg() != len(strings.Fields(c.args)):
		return fmt.Errorf("write dogenctl %s [flags] %s", name, c.args)
	}
	if s.db = cmp.Or(*db, s.db); s.db == "" {
		return errors.New("name the database with --db, or in DOGEN_DB")
	}
	return act(ctx, s, flags.Args())
}

func (s *session) help() error {
	fmt.Fprint(s.stdout, "Usage: dogenctl COMMAND --db PATH|URL [flags]\n\nCommands, each with a --help of its own:\n")
	for _, c := range commands {
		fmt.Fprintf(s.stdout, "  %-16s %s\n", c.name, c.summary)
	}
	_, err := fmt.Fprint(s.stdout, "\nExit codes: 0 done, 1 you did not confirm, 2 trouble.\n")
	return err
}

// confirm asks a question on the terminal, and returns errDeclined unless the answer is yes.
func (s *session) confirm(question string) error {
	fmt.Fprintf(s.stderr, "%s [y/N] ", question)
	answer, _ := bufio.NewReader(s.stdin).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errDeclined
	}
	return nil
}
