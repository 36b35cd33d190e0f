// Command dogen turns annotated Go interfaces into stubs and dispatchers whose
// calls are safe to retry. Run dogen --help for its flags and directives.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"

	"github.com/spf13/pflag"
)

// The exit codes.
const (
	exitOK      = 0
	exitFound   = 1 // the command did its job, and found a difference or a finding
	exitTrouble = 2
)

// subcommands lists what may follow "dogen". Each has a file of its own.
// Without one, dogen generates.
var subcommands = []command{breakingCommand, explainCommand, initCommand, openapiCommand, typescriptCommand, vetCommand}

// command is dogen itself or one of its subcommands.
type command struct {
	name    string // "" for dogen itself
	args    string // what follows the flags in the usage line
	summary string // one line
	details string // what its help says after the flags

	// setup declares the flags, and returns what to run once they are parsed.
	setup func(*pflag.FlagSet) action
}

// action does a command's work. It returns an exitCode as its error if it has
// already said what there is to say.
type action func(ctx context.Context, out console, args []string) error

// exitCode ends a command with that code and no further message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// console is where a command prints.
type console struct{ stdout, stderr io.Writer }

func main() {
	serveGoVet(os.Args[1:])
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // a run is short, and keeps most of what it allocates
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	code := run(ctx, console{os.Stdout, os.Stderr}, os.Args[1:])
	stop()
	os.Exit(code)
}

func run(ctx context.Context, out console, args []string) int {
	cmd := generateCommand
	for _, sub := range subcommands {
		if len(args) > 0 && args[0] == sub.name {
			cmd, args = sub, args[1:]
			break
		}
	}
	flags := pflag.NewFlagSet(cmd.title(), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	act := cmd.setup(flags)
	help := flags.BoolP("help", "h", false, "print this help")
	if err := flags.Parse(args); err != nil {
		fmt.Fprintf(out.stderr, "dogen: %v; see %s --help\n", err, cmd.title())
		return exitTrouble
	}
	if *help {
		fmt.Fprint(out.stdout, cmd.help(flags))
		return exitOK
	}
	err := act(ctx, out, flags.Args())
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		fmt.Fprintf(out.stderr, "dogen: %v\n", err)
		return exitTrouble
	}
	return exitOK
}
