package socket

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dogen/dogen/runtime/do"
)

// smallCall is a body that an empty send buffer takes without blocking.
const smallCall = 2 << 10

var (
	// errMoved turns away a call, unwritten, that another link should carry.
	errMoved = errors.New("the connection was replaced before the call was written")

	errRetired = errors.New("the connection is no longer needed")
)

// A link is the client's end of a connection. Calls can queue on it while it is
// still being dialed.
//
// Calls are numbered as they come and written in that order, so one number says
// which are in doubt: no byte of a call above written has left this process.
type link struct {
	conn
	declared declaration
	connect  func(*link) // started by the first call, so that a failed dial has a call to fail
	spent    sync.Pool   // of *waiter

	// Guarded by mu.
	waiting    map[uint64]*waiter
	last       uint64 // the newest call
	written    uint64 // the newest call that has gone into a batch
	unanswered int    // calls written and not yet answered, abandoned ones too
	answered   bool   // some call was
	retired    bool   // it takes no new calls, and closes after the last
	brokeAt    time.Time
}

// A waiter is a call whose caller is still there.
type waiter struct {
	attempt *do.Attempt
	began   time.Time
	heard   uint64        // conn.heard when it was written
	done    chan struct{} // gets one element, once reply or err is set
	reply   *do.Reply
	err     error
}

func newLink(declared declaration, connect func(*link)) *link {
	l := &link{declared: declared, connect: connect, waiting: map[uint64]*waiter{}}
	l.spent.New = func() any { return &waiter{done: make(chan struct{}, 1)} }
	l.init(l)
	return l
}

func (l *link) send(ctx context.Context, a *do.Attempt, began time.Time) (*do.Reply, error) {
	w := l.spent.Get().(*waiter)
	w.attempt, w.began = a, began
	l.mu.Lock()
	if l.retired {
		l.mu.Unlock()
		return nil, errMoved
	}
	l.last++
	id := l.last
	if l.waiting[id] = w; id == 1 {
		go l.connect(l)
	}
	// A caller must be free to leave, so it writes only what cannot block: the
	// server has read all earlier calls, and this one is small.
	l.unlockAndWrite(l.unanswered == 0 && len(a.Body) <= smallCall)

	if left := ctx.Done(); left == nil {
		<-w.done // cheaper than a select
	} else {
		select {
		case <-w.done:
		case <-left:
			l.abandon(id, context.Cause(ctx))
			<-w.done
		}
	}
	reply, err := w.reply, w.err
	*w = waiter{done: w.done}
	l.spent.Put(w)
	return reply, err
}

// abandon ends a call whose caller is leaving, unless it has just ended.
func (l *link) abandon(id uint64, cause error) {
	l.mu.Lock()
	w := l.waiting[id]
	switch {
	case w == nil:
		l.mu.Unlock()
		return
	case id > l.written:
		l.settle(id, do.NotSent(cause))
		l.mu.Unlock()
		return
	case errors.Is(cause, context.DeadlineExceeded) && w.heard == l.heard.Load():
		// Not a byte came in all that time. The link may be dead, and a retry
		// should not have to wait until the pings prove it.
		l.evict()
	}
	l.settle(id, cause)
	l.out = appendPrefix(l.out, kindCancel, id)
	l.unlockAndWrite(false)
}

// settle ends a waiting call. It holds l.mu.
func (l *link) settle(id uint64, err error) {
	w := l.waiting[id]
	delete(l.waiting, id)
	w.err = err
	w.done <- struct{}{}
	l.closeIfDone()
}

func (l *link) closeIfDone() {
	if l.retired && len(l.waiting) == 0 {
		l.fail(errRetired)
	}
}

// retire lets the link finish the calls that it has, and take no more.
func (l *link) retire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retired = true
	l.closeIfDone()
}

// evict retires the link and moves its unwritten calls to the next. It holds l.mu.
func (l *link) evict() {
	l.retired = true
	for id := range l.waiting {
		if id > l.written {
			l.settle(id, errMoved)
		}
	}
	l.closeIfDone()
}

// broke ends all calls, once the connection has ended or could not be made.
func (l *link) broke(cause error) {
	l.fail(cause)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.retired {
		l.retired, l.brokeAt = true, time.Now()
	}
	var answer *do.Reply
	if r, ok := cause.(*refusal); ok { //nolint:errorlint // this link's own, not one inside a hook's error
		answer = r.reply()
	}
	for id, w := range l.waiting {
		switch {
		case id <= l.written:
			l.settle(id, cause)
		case answer != nil:
			w.reply = answer
			l.settle(id, nil)
		default:
			l.settle(id, do.NotSent(cause))
		}
	}
}

// gather stops at a full batch, so that calls behind a blocked write stay out of doubt.
func (l *link) gather(batch []byte) (_ []byte, more bool) {
	for l.written < l.last && len(batch) < maxMessage {
		l.written++
		if w := l.waiting[l.written]; w != nil {
			batch = appendCall(batch, l.written, w.attempt, time.Since(w.began))
			w.heard = l.heard.Load()
			l.unanswered++
		}
	}
	return batch, l.written < l.last
}

func (l *link) tick() {}

func (l *link) receive(p prefix) (known bool, err error) {
	switch p.kind {
	case kindReply:
		return true, l.receiveReply(p)
	case kindGoAway:
		l.mu.Lock()
		l.evict()
		l.mu.Unlock()
	}
	return false, nil
}

func (l *link) receiveReply(p prefix) error {
	l.mu.Lock()
	limit, written := -1, l.written
	if w := l.waiting[p.id]; w != nil {
		limit = w.attempt.MaxReplyBytes
	}
	l.unanswered--
	l.answered = true
	l.mu.Unlock()
	switch {
	case p.id > written:
		return fmt.Errorf("the server answered call %d, which was not sent", p.id)
	case p.head > maxHead:
		return errHead
	case limit < 0:
		return skip(l.in, p.head+p.body)
	}
	head, body, err := readParts(l.in, p, limit)
	if err != nil {
		return err
	}
	reply := &do.Reply{Body: body}
	if err := decodeReply(head, reply); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if w := l.waiting[p.id]; w != nil { // its caller may have left during the read
		w.reply = reply
		l.settle(p.id, nil)
	}
	return nil
}
