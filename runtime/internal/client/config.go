package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/internal/shared/retry"
	"github.com/dogen/dogen/runtime/internal/config"
	"github.com/dogen/dogen/runtime/internal/message"
)

// Config is a transport's settings.
type Config struct {
	config.Common
	SetHeaders   func(context.Context, http.Header) error
	LogTickets   bool
	BudgetSize   int // zero for no budget
	BudgetRefill time.Duration
	OnCall       config.Observers[message.Target, CallEnd]
	OnAttempt    config.Observers[AttemptStart, Verdict]

	// NewError returns the *do.Error of a call that was not answered.
	NewError func(message.Target, Ending) error
}

// A CallEnd is what observers are told as a call ends.
type CallEnd struct {
	Ending
	Err error // what the caller gets
}

// An AttemptStart is what observers are told before an attempt is sent.
type AttemptStart struct {
	message.Target
	retry.Try
	Header http.Header
}

// An Option sets part of a retry policy. Every do.ClientOption is one.
type Option interface{ applyToClient(*Overrides) }

// OptionFunc makes an [Option] of a function, and of a struct that embeds it.
type OptionFunc func(*Overrides)

func (f OptionFunc) applyToClient(o *Overrides) { f(o) }

// Override applies options in order.
func Override[O Option](opts []O) (o Overrides) {
	for _, opt := range opts {
		opt.applyToClient(&o)
	}
	return o
}

// Overrides are the parts of a policy that options have set.
type Overrides struct {
	Set           policy.Policy // a zero duration is not set
	HasMaxRetries bool
	Err           error
}

// Check notes what is wrong with the named option, if err is not nil.
func (o *Overrides) Check(name string, err error) {
	if err != nil {
		o.Err = errors.Join(o.Err, fmt.Errorf("%s: %w", name, err))
	}
}

// Over returns p with the overrides laid over it.
func (o *Overrides) Over(p policy.Policy) policy.Policy {
	if o.HasMaxRetries {
		p.MaxRetries = o.Set.MaxRetries
	}
	p.Timeout = cmp.Or(o.Set.Timeout, p.Timeout)
	p.Backoff = cmp.Or(o.Set.Backoff, p.Backoff)
	p.MaxBackoff = cmp.Or(o.Set.MaxBackoff, p.MaxBackoff)
	p.AttemptTimeout = cmp.Or(o.Set.AttemptTimeout, p.AttemptTimeout)
	return p
}
