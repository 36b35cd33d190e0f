package do

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/message"
)

// A Sender moves one attempt to [Dispatcher.Serve] and brings the reply back. It
// sends at most once, returns when ctx ends, and is safe for concurrent use.
//
// An error puts the call in doubt, unless it is marked with [NotSent], [Refused] or
// [Misconfigured]. The mark may be wrapped, but not joined with other errors.
type Sender interface {
	Send(ctx context.Context, a *Attempt) (*Reply, error)
}

// An Attempt is one try at a call. A [Sender] carries every field but
// MaxReplyBytes, and changes none.
type Attempt struct {
	CallInfo
	// Key is the idempotency key, and Chosen says that it is not a random one.
	Key    string
	Chosen bool
	// Stamp and Age say when the call was first sent. Stamp is zero if the
	// caller is not a stub.
	Stamp time.Time
	Age   time.Duration
	// Deadline is the time that the caller has left, and zero for no limit.
	Deadline time.Duration
	// NoRetry tells the method not to retry its own calls.
	NoRetry bool
	// Chain names the objects that are waiting on this call.
	Chain string
	// Header has what [WithHeaders] and observers set, and dogen's own Do-Once and
	// Do-Redo. It may be nil.
	Header http.Header
	// Body is the arguments as JSON.
	Body []byte
	// MaxReplyBytes is the longest body that the caller accepts. A sender may
	// stop reading one byte past it.
	MaxReplyBytes int
}

// A Reply is the answer to an attempt.
type Reply struct {
	// Status is the HTTP status: 200 with results, another with a problem.
	Status int
	// Body is the results or the problem document. Its receiver must not change it.
	Body []byte
	// Replayed says that this is the stored outcome of an earlier attempt.
	Replayed bool
	// RetryAfter is the least pause before another attempt.
	RetryAfter time.Duration
	// Foreign says that something other than a dispatcher answered, such as a
	// proxy. The body of such a reply is not believed.
	Foreign bool
}

// NotSent marks a [Sender]'s error as one that proves that no server has processed
// the attempt, or ever will. The stub retries. To make it pause first, mark the error
// that [TryAgain] returns.
func NotSent(err error) error { return markNotSent(callerr.NotSentError{Err: err}) }

// Refused is [NotSent] for an attempt that the stub must not retry, such as one whose
// credentials a gateway has rejected. An orchestrator waits, and sends it again later.
func Refused(err error) error { return markNotSent(callerr.NotSentError{Err: err, Final: true}) }

// Misconfigured is [Refused] for a sender that cannot send until the program is mended,
// such as one with a malformed address. An orchestrator's run stops without an outcome,
// so that a later deployment can take it up.
func Misconfigured(err error) error {
	return markNotSent(callerr.NotSentError{Err: err, Final: true, Misconfigured: true})
}

func markNotSent(mark callerr.NotSentError) error {
	if mark.Err == nil {
		return nil
	}
	return &mark
}

// usersSender shows a [Sender] the runtime's attempts in their public form.
type usersSender struct{ Sender }

func (s usersSender) Send(ctx context.Context, a message.Attempt) (message.Reply, error) {
	r, err := s.Sender.Send(ctx, &Attempt{
		CallInfo: CallInfo(a.Target), Key: a.Key, Chosen: a.Chosen, Stamp: a.Stamp, Age: a.Age, Deadline: a.Deadline,
		NoRetry: a.NoRetry, Chain: a.Chain, Header: httpwire.WithAdditions(&a), Body: a.Body, MaxReplyBytes: a.MaxReplyBytes,
	})
	if err != nil {
		return message.Reply{}, err
	}
	return message.Reply{Status: r.Status, Body: r.Body, Replayed: r.Replayed, RetryAfter: r.RetryAfter, Foreign: r.Foreign}, nil
}

func (s usersSender) Close() error {
	if closer, ok := s.Sender.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
