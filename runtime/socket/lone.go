package socket

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/internal/message"
)

// Waking a goroutine costs more than many a method does. So the goroutine that reads
// a session serves a call itself, if no other call is there and the method was quick
// the last time. If the method then turns out slow, a timer starts another reader,
// and the method's next call goes to a worker.
const (
	quickCall = 100 * time.Microsecond
	// maxUnread is the longest that a connection goes unread for a lone call.
	maxUnread = time.Millisecond
)

// errRelieved ends a reader whose work another goroutine has taken over.
var errRelieved = errors.New("another goroutine reads the connection")

// loneCalls is what a session knows of the calls that come alone.
type loneCalls struct {
	quick map[string]bool // by method; guarded by conn.mu

	serving atomic.Pointer[job] // by the reader; whoever clears it reads next
	// The timer is not stopped after each call, and is not reset while it runs. That
	// would wake a thread, which is the very cost to avoid.
	timerRuns atomic.Bool
}

// learn notes how long a job took. It holds conn.mu.
func (l *loneCalls) learn(j *job, reply *message.Reply) {
	switch {
	case j.began.IsZero():
	case time.Since(j.began) >= quickCall:
		delete(l.quick, j.attempt.Method)
	case reply.Status == http.StatusOK: // so the method exists, and the map stays small
		l.quick[j.attempt.Method] = true
	}
}

// serveHere serves a job on the reader's goroutine.
func (s *session) serveHere(j *job) error {
	s.lone.serving.Store(j)
	if !s.lone.timerRuns.Swap(true) {
		time.AfterFunc(maxUnread, s.relieveReader)
	}
	s.dispatch(j)
	if !s.lone.serving.CompareAndSwap(j, nil) {
		return errRelieved
	}
	return nil
}

func (s *session) relieveReader() {
	s.lone.timerRuns.Store(false)
	if s.lone.serving.Swap(nil) != nil {
		s.read()
	}
}
