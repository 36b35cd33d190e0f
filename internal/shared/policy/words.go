package policy

import "fmt"

// Attempts says how a stub retries, as words that follow "It makes".
func (p Policy) Attempts() string {
	attempts := fmt.Sprintf("up to %d attempts, starting none after %v", p.MaxRetries+1, p.Timeout)
	if p.MaxRetries == 0 {
		attempts = "one attempt"
	}
	if p.AttemptTimeout != 0 {
		attempts += fmt.Sprintf(", and waits at most %v for an attempt", p.AttemptTimeout)
	}
	return attempts
}

// Guarantee says in a sentence what the server promises a caller.
func (p Policy) Guarantee() string {
	switch {
	case p.Transactional:
		return "The server commits it at most once, and a replay gets the first outcome."
	case p.Retryable && p.ReplayResult:
		return "A replay gets the first outcome, or runs again if that was lost."
	case p.Retryable:
		return "The server may run it more than once."
	case p.ReplayResult:
		return "The server runs it at most once, and a replay gets the first outcome."
	}
	return "The server runs it at most once and rejects a replay."
}
