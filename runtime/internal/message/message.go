// Package message describes an attempt and its reply, whatever protocol carries them.
package message

import (
	"crypto/rand"
	"net/http"
	"time"

	"github.com/dogen/dogen/internal/shared/wire"
)

// A Target says what is called. It converts to do.CallInfo.
type Target struct {
	Service string
	Method  string
	Object  string
}

// An Attempt is one try at a call. do.Attempt, which is what a sender outside
// this module sees of it, documents the fields.
type Attempt struct {
	Target
	Key           string
	Chosen        bool
	Stamp         time.Time
	Age           time.Duration
	Deadline      time.Duration
	NoRetry       bool
	Chain         string
	Header        http.Header
	Body          []byte
	MaxReplyBytes int

	// Once says that the caller holds the method as not retryable. The server then
	// runs the call at most once, even if its own version of the method is retryable.
	Once bool
	// Redo is n if the call is the nth redo of one that was settled as not run.
	Redo int
}

// A Reply is the answer to an attempt. do.Reply documents the fields.
type Reply struct {
	Status     int
	Body       []byte
	Replayed   bool
	RetryAfter time.Duration
	Foreign    bool

	// Code is that of the problem document. Only the server's side sets it.
	Code string
}

// BlamesReplica reports whether another replica might have served the attempt: this
// one is shutting down, has lost its ledger, or is of an older version.
func (r *Reply) BlamesReplica() bool {
	if r.Status != http.StatusServiceUnavailable && r.Status != http.StatusNotFound {
		return false
	}
	p, err := wire.DecodeProblem(r.Body)
	return err == nil && !p.Released // a method's own do.TryAgain says nothing of its replica
}

// ProblemReply returns the reply that carries a problem document.
func ProblemReply(p *wire.Problem) Reply {
	return Reply{Status: p.Status, Body: p.Encode(), RetryAfter: p.Pause(), Code: p.Code}
}

// RandomKey returns 128 random bits as text.
func RandomKey() string { return rand.Text() }
