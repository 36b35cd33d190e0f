package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/dogen/dogen/internal/shared/policy"
)

func (c command) title() string { return strings.TrimSpace("dogen " + c.name) }

func (c command) help(flags *pflag.FlagSet) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\nUsage:\n  %s [flags] %s\n\nFlags:\n%s", c.summary, c.title(), c.args, flags.FlagUsages())
	if c.name != "" {
		return b.String() + c.details
	}
	if len(subcommands) > 0 {
		b.WriteString("\nSubcommands:\n")
	}
	for _, sub := range subcommands {
		fmt.Fprintf(&b, "  %-11s %s\n", sub.name, sub.summary)
	}
	d := policy.Default()
	fmt.Fprintf(&b, reference, d.MaxRetries, policy.MostRetries, d.Timeout, policy.MinTimeout, policy.MaxTimeout.Seconds(), d.Backoff, d.MaxBackoff)
	return b.String()
}

const reference = `
An interface is generated when it, or a method that it declares, has a directive.
Its methods take a context.Context first and return an error last.

Directives:
  //do:retry key=value...     interface, method  the policy; bare, the defaults
  //do:retryable [false]      interface, method  idempotent: it may run again
  //do:transactional [false]  interface, method  its record and SQL commit together
    or isolation=serializable                    or repeatableRead, or readCommitted
  //do:key in.OrderID         method             this value is the idempotency key
  //do:errors fs.ErrNotExist  interface          more errors that keep their identity
  //do:vouch sdk.Order.Extra  interface          this type or field is not checked
  //do:name shop.Cart         interface          the name on the wire
  //do:object                 interface          also generate a namespace of objects
  //do:orchestrator           function           dogen vet checks it is deterministic
  //do:ignore reason          any line           accepts a finding of vet or breaking

Keys of //do:retry, with their defaults:
  maxRetries=%-9d from 0 to %d
  timeout=%-12v no retry starts later; from %v to %.0fs (or timeoutMs)
  backoff=%-12v the longest first wait, which then doubles
  maxBackoff=%-9v the longest wait
  attemptTimeout       stops waiting on a silent attempt; none by default
  replay=reject        or result: a replay gets the first outcome
  unknown=ignore       or reject: a server refuses fields that it does not know

Exit codes: 0 done, 1 --check found a difference, 2 trouble.
`
