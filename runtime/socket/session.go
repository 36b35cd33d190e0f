package socket

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/inflight"
	"github.com/dogen/dogen/runtime/internal/message"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/dispatch"
)

const (
	// maxBacklog is the bytes of replies that may wait to be written before a
	// session stops reading calls.
	maxBacklog = 256 << 10

	// maxStarting bounds the calls that have been read and have not reached the
	// dispatcher, whose limit on calls in flight cannot see them yet.
	maxStarting = 128

	shuttingDown = "the server is shutting down"
)

// A session is the server's end of a connection.
type session struct {
	conn
	pingInterval time.Duration
	config       *server.Config
	dispatcher   *dispatch.Dispatcher
	service      string
	headers      handshakeHeaders
	values       context.Context // the handshake's, which middleware may have added to

	idle     chan *job     // workers wait here
	starting chan struct{} // has an element for each job that no worker has begun

	lone loneCalls

	stuck, unused streak // belong to tick

	// Guarded by mu.
	running    map[uint64]*job
	room       sync.Cond // signals that out was taken, or that the connection ended
	held       int       // replies that wait for room in out
	refuseFrom time.Time // zero until the client is told to go away
}

// A job is a call being served.
type job struct {
	id      uint64
	attempt message.Attempt
	memory  inflight.Hold
	ctx     context.Context
	cancel  context.CancelFunc
	began   time.Time // set if it came alone
}

func newSession(r *http.Request, d *do.Dispatcher, pingInterval time.Duration) *session {
	s := &session{
		pingInterval: pingInterval,
		config:       (*dispatch.Dispatcher)(d).Config(),
		dispatcher:   (*dispatch.Dispatcher)(d),
		service:      strings.Trim(d.Path(), "/"),
		headers:      splitHandshake(r.Header),
		values:       context.WithoutCancel(r.Context()),
		idle:         make(chan *job),
		starting:     make(chan struct{}, maxStarting),
		running:      map[uint64]*job{},
		lone:         loneCalls{quick: map[string]bool{}},
	}
	s.init(s)
	s.room.L = &s.mu
	return s
}

// serve returns when the connection has ended. Claimed methods may run on.
func (s *session) serve(ws *websocket.Conn) {
	context.AfterFunc(s.ended, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, j := range s.running {
			j.cancel()
		}
		s.room.Broadcast()
	})
	s.run(ws, s.pingInterval)
	close(s.idle)
}

func (s *session) receive(p prefix) (known bool, err error) {
	switch p.kind {
	case kindCall:
		return true, s.receiveCall(p)
	case kindCancel:
		s.mu.Lock()
		if j := s.running[p.id]; j != nil {
			j.cancel()
		}
		s.mu.Unlock()
	}
	return false, nil
}

func (s *session) receiveCall(p prefix) error {
	if p.head > maxHead {
		s.refuse(p.id, wire.NewProblem(wire.BadRequest, fmt.Sprintf("the call's headers are over the limit of %d bytes", maxHead)))
		return skip(s.in, p.head+p.body)
	}
	j := &job{id: p.id, memory: s.dispatcher.Server().Hold()}
	started := false
	defer func() {
		if !started {
			j.memory.Release()
		}
	}()
	// Without room the body is skipped, and the dispatcher finds the refusal in the hold.
	limit := s.config.MaxRequest
	if j.memory.Grow(int(min(p.body, int64(limit)))) != nil {
		limit = 0
	}
	head, body, err := readParts(s.in, p, limit)
	if err != nil {
		return err
	}
	if err := decodeCall(head, &j.attempt); err != nil {
		s.refuse(p.id, wire.NewProblem(wire.BadRequest, err.Error()))
		return nil
	}
	if j.attempt.Service, j.attempt.Body = s.service, body; s.config.ReadsHeaders() {
		j.attempt.Header = s.headers.merge(j.attempt.Header)
	} else {
		j.attempt.Header = nil
	}
	j.ctx, j.cancel = context.WithCancel(s.values)
	started, here, err := s.start(j)
	if here {
		return s.serveHere(j)
	}
	return err
}

// start gives a job a goroutine to itself, once the client has read enough of
// the earlier replies. It may say instead that the reader is to serve it here.
func (s *session) start(j *job) (started, here bool, err error) {
	s.mu.Lock()
	for (len(s.out) >= maxBacklog || s.held > 0) && s.ended.Err() == nil {
		s.paused.Store(true)
		s.room.Wait()
		s.paused.Store(false)
	}
	switch {
	case s.ended.Err() != nil:
		s.mu.Unlock()
		return false, false, s.ended.Err()
	case s.running[j.id] != nil:
		s.mu.Unlock()
		return false, false, fmt.Errorf("the client sent call %d twice", j.id)
	case !s.refuseFrom.IsZero() && !time.Now().Before(s.refuseFrom):
		s.mu.Unlock()
		s.refuse(j.id, wire.NewProblem(wire.Unavailable, shuttingDown))
		return false, false, nil
	}
	s.running[j.id] = j
	if len(s.running) == 1 && s.in.Buffered() == 0 {
		j.began, here = time.Now(), s.lone.quick[j.attempt.Method]
	}
	s.mu.Unlock()
	if here {
		return true, true, nil
	}

	s.starting <- struct{}{}
	select {
	case s.idle <- j:
	default:
		go s.work(j)
	}
	return true, false, nil
}

// work serves jobs until it is dismissed. A new goroutine for each would spend
// more time growing its stack than serving the call.
func (s *session) work(j *job) {
	for ; j != nil; j = <-s.idle {
		<-s.starting
		s.dispatch(j)
	}
}

func (s *session) dispatch(j *job) {
	var reply *message.Reply
	defer func() {
		// The dispatcher catches a method's panic, but not an observer's, nor runtime.Goexit.
		if value := recover(); value != nil {
			slog.ErrorContext(j.ctx, "dogen: panic", "service", s.service, "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
		}
		if reply == nil {
			p := wire.AfterRun(wire.OutcomeUnknown, "the server's goroutine ended without a reply")
			p.Retry = true
			reply = new(message.ProblemReply(p))
		}
		j.cancel()
		s.mu.Lock()
		s.lone.learn(j, reply)
		s.queue(j.id, reply)
		j.memory.Release()
		delete(s.running, j.id)
		s.unlockAndWrite(len(s.running) == 0 && !j.began.IsZero()) // after a call that came with others, more may be buffered
	}()
	attempt := j.attempt
	j.attempt.Body = nil // or it would outlive its decoding
	reply = new(s.dispatcher.ServeHeld(j.ctx, attempt, &j.memory))
}

// refuse answers a call that the dispatcher never sees.
func (s *session) refuse(id uint64, p *wire.Problem) {
	reply := new(message.ProblemReply(p))
	s.mu.Lock()
	s.queue(id, reply)
	s.unlockAndWrite(false)
}

// queue adds a reply to out when there is room. It holds s.mu.
func (s *session) queue(id uint64, reply *message.Reply) {
	for len(s.out) >= maxBacklog && s.ended.Err() == nil {
		s.held++
		s.room.Wait()
		if s.held--; s.held == 0 {
			s.room.Broadcast() // for start
		}
	}
	if s.ended.Err() == nil {
		s.out = appendReply(s.out, id, reply)
	}
}

func (s *session) gather(batch []byte) (_ []byte, more bool) {
	s.room.Broadcast()
	return batch, false
}

// drain tells the client to go away, and refuses the calls that arrive after grace.
func (s *session) drain(grace time.Duration) {
	s.mu.Lock()
	from := time.Now().Add(grace)
	if s.refuseFrom.IsZero() {
		s.out = appendPrefix(s.out, kindGoAway, 0)
	}
	if s.refuseFrom.IsZero() || from.Before(s.refuseFrom) {
		s.refuseFrom = from
	}
	s.unlockAndWrite(false)
}

// expire drains a healthy connection, so it serves the calls that are on their way.
func (s *session) expire() { s.drain(s.pingInterval) }

// tick drops a client that does not read, or does not leave when told to. The
// client should be the one to close, since only it knows that no call is on its way.
func (s *session) tick() {
	writes := s.writes.Load()
	if s.stuck.observe(writes, writes%2 == 1) >= deadAfter {
		s.fail(errors.New("the client has stopped reading"))
	}
	s.mu.Lock()
	done := !s.refuseFrom.IsZero() && time.Now().After(s.refuseFrom) && len(s.running) == 0 && !s.writing
	s.mu.Unlock()
	if s.unused.observe(0, done) >= deadAfter {
		s.fail(errors.New("the client did not leave"))
	}
	for s.dismissWorker() {
	}
}

func (s *session) dismissWorker() bool {
	select {
	case s.idle <- nil:
		return true
	default:
		return false
	}
}
