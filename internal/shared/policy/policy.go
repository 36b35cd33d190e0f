// Package policy is the one definition of a valid retry policy. The parser
// holds directives to it, and the runtime holds options to it.
package policy

import (
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// The ranges of Cloudflare Durable Objects' retry contract.
const (
	MostRetries = 10
	MinTimeout  = 500 * time.Millisecond
	MaxTimeout  = 60 * time.Second
)

// Policy says how a method is retried, and what a second arrival gets.
type Policy struct {
	MaxRetries     int
	Timeout        time.Duration // no retry starts later than this after the call began
	Backoff        time.Duration
	MaxBackoff     time.Duration
	AttemptTimeout time.Duration // zero for none

	Retryable     bool
	ReplayResult  bool // always set with Transactional, and for a method with //do:key
	Transactional bool
	Isolation     sql.IsolationLevel `json:",omitzero"` // only with Transactional

	RejectUnknown bool // the server refuses arguments with a member that it does not know
}

// Default returns the policy of a bare //do:retry.
func Default() Policy {
	return Policy{MaxRetries: 4, Timeout: 10 * time.Second, Backoff: 500 * time.Millisecond, MaxBackoff: 2 * time.Second}
}

// UsesLedger reports whether a call is claimed before it runs. Only a plain
// retryable method is not.
func (p Policy) UsesLedger() bool { return !p.Retryable || p.ReplayResult }

// Validate reports every value that is out of range.
func (p Policy) Validate() error {
	errs := []error{CheckMaxRetries(p.MaxRetries), CheckTimeout(p.Timeout), CheckBackoff(p.Backoff, p.MaxBackoff)}
	if p.AttemptTimeout != 0 {
		errs = append(errs, CheckPositive("attemptTimeout", p.AttemptTimeout))
	}
	return errors.Join(errs...)
}

// CheckMaxRetries checks the value of maxRetries.
func CheckMaxRetries(n int) error {
	if n < 0 || n > MostRetries {
		return fmt.Errorf("maxRetries is %d; it must be from 0 to %d", n, MostRetries)
	}
	return nil
}

// CheckTimeout checks the value of timeout.
func CheckTimeout(d time.Duration) error {
	if d < MinTimeout || d > MaxTimeout {
		return fmt.Errorf("timeout is %v; it must be from %v to %.0fs", d, MinTimeout, MaxTimeout.Seconds())
	}
	return nil
}

// CheckBackoff checks backoff and maxBackoff together.
func CheckBackoff(base, limit time.Duration) error {
	if err := errors.Join(CheckPositive("backoff", base), CheckPositive("maxBackoff", limit)); err != nil {
		return err
	}
	if base > limit {
		return fmt.Errorf("backoff is %v, above maxBackoff of %v; raise maxBackoff too", base, limit)
	}
	return nil
}

// CheckPositive checks a value whose only bound is that it is above zero.
func CheckPositive[N int | int64 | time.Duration](name string, value N) error {
	if value <= 0 {
		return fmt.Errorf("%s is %v; it must be above 0", name, value)
	}
	return nil
}

// Ceiling returns the longest backoff before a retry, counted from 0.
func (p Policy) Ceiling(retry int) time.Duration {
	if p.Backoff > p.MaxBackoff>>retry {
		return p.MaxBackoff
	}
	return p.Backoff << retry
}
