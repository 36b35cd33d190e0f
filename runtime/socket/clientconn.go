package socket

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/message"
)

// smallCall is a body that an empty send buffer takes without blocking.
const smallCall = 2 << 10

var (
	// errMoved turns away a call, unwritten, that another connection should carry.
	errMoved = errors.New("the connection was replaced before the call was written")

	errRetired = errors.New("the connection is no longer needed")
)

// A clientConn is the client's end of a connection. Calls can queue on it while it
// is still being dialed.
//
// Calls are numbered as they come and written in that order. So the field written
// says which calls may have run: no byte of a call with a higher number has left
// this process.
type clientConn struct {
	conn
	tap      tap
	declared headerNames
	connect  func(*clientConn) // started by the first call, so that a failed dial has a call to fail
	callPool sync.Pool         // of *pendingCall

	// Guarded by mu.
	pending    map[uint64]*pendingCall
	last       uint64 // the newest call
	written    uint64 // the newest call that has gone into a batch
	unanswered int    // calls written and not yet answered, abandoned ones too
	batched    bool   // the last write left several unanswered
	answered   bool   // some call was
	retired    bool   // it takes no new calls, and closes after the last
	brokeAt    time.Time
}

// A pendingCall is a call whose caller is waiting for the reply.
type pendingCall struct {
	attempt *message.Attempt
	began   time.Time
	reads   uint64        // conn.reads when it was written
	done    chan struct{} // gets one element, once reply or err is set
	reply   *message.Reply
	err     error
}

func newClientConn(declared headerNames, connect func(*clientConn)) *clientConn {
	c := &clientConn{declared: declared, connect: connect, pending: map[uint64]*pendingCall{}}
	c.callPool.New = func() any { return &pendingCall{done: make(chan struct{}, 1)} }
	c.init(c)
	c.tap.init(c)
	return c
}

func (c *clientConn) send(ctx context.Context, a *message.Attempt, began time.Time) (*message.Reply, error) {
	w := c.callPool.Get().(*pendingCall)
	w.attempt, w.began = a, began
	c.mu.Lock()
	if c.retired {
		c.mu.Unlock()
		return nil, errMoved
	}
	c.last++
	id := c.last
	if c.pending[id] = w; id == 1 {
		go c.connect(c)
	}
	// The caller must be able to return when its context ends. So it writes on its
	// own goroutine only if that cannot block: the server has read all earlier
	// calls, and this one is small. After a batch, the callers that it woke are about
	// to follow, and should share a write.
	alone := !c.batched && c.unanswered == 0 && len(a.Body) <= smallCall
	reads := c.tap.takeForCall(alone)
	c.unlockAndWrite(alone)
	if reads {
		c.tap.readOwnReply(ctx, id)
	}

	if done := ctx.Done(); done == nil {
		<-w.done // cheaper than a select
	} else {
		select {
		case <-w.done:
		case <-done:
			c.abandon(id, context.Cause(ctx))
			<-w.done
		}
	}
	reply, err := w.reply, w.err
	*w = pendingCall{done: w.done}
	c.callPool.Put(w)
	return reply, err
}

// abandon ends a call whose caller is leaving, unless it has just ended.
func (c *clientConn) abandon(id uint64, cause error) {
	c.mu.Lock()
	w := c.pending[id]
	switch {
	case w == nil:
		c.mu.Unlock()
		return
	case id > c.written:
		c.complete(id, do.NotSent(cause))
		c.mu.Unlock()
		return
	case errors.Is(cause, context.DeadlineExceeded) && w.reads == c.reads.Load():
		// Not a byte came in all that time. The connection may be dead, and a retry
		// should not have to wait until the pings prove it.
		c.retireAndRequeue()
	}
	c.complete(id, cause)
	c.out = appendPrefix(c.out, kindCancel, id)
	c.unlockAndWrite(false)
}

// complete ends a waiting call. It holds c.mu.
func (c *clientConn) complete(id uint64, err error) {
	w := c.pending[id]
	delete(c.pending, id)
	w.err = err
	w.done <- struct{}{}
	c.closeIfDone()
}

func (c *clientConn) closeIfDone() {
	if c.retired && len(c.pending) == 0 {
		c.fail(errRetired)
	}
}

// retire lets the connection finish the calls that it has, and take no more.
func (c *clientConn) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
	c.closeIfDone()
}

// retireAndRequeue retires the connection, and moves its unwritten calls to the
// next one. The caller holds c.mu.
func (c *clientConn) retireAndRequeue() {
	c.retired = true
	for id := range c.pending {
		if id > c.written {
			c.complete(id, errMoved)
		}
	}
	c.closeIfDone()
}

// failAll ends all calls, once the connection has ended or could not be made.
func (c *clientConn) failAll(cause error) {
	c.fail(cause)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.retired {
		c.retired, c.brokeAt = true, time.Now()
	}
	unsent := do.NotSent(cause)
	if r, ok := cause.(*handshakeError); ok { //nolint:errorlint // this connection's own, not one inside a hook's error
		unsent = r.mark()
	}
	for id := range c.pending {
		if id <= c.written {
			c.complete(id, cause)
		} else {
			c.complete(id, unsent)
		}
	}
}

// gather stops when the batch is full. If the write then blocks, the calls behind
// it are still known not to have been sent.
func (c *clientConn) gather(batch []byte) (_ []byte, more bool) {
	for c.written < c.last && len(batch) < maxMessage {
		c.written++
		if w := c.pending[c.written]; w != nil {
			batch = appendCall(batch, c.written, w.attempt, time.Since(w.began))
			w.reads = c.reads.Load()
			c.unanswered++
		}
	}
	c.batched = c.unanswered > 1
	return batch, c.written < c.last
}

func (c *clientConn) tick() {}

func (c *clientConn) receive(p prefix) (known bool, err error) {
	switch p.kind {
	case kindReply:
		return true, c.receiveReply(c.in, p)
	case kindGoAway:
		c.mu.Lock()
		c.retireAndRequeue()
		c.mu.Unlock()
	}
	return false, nil
}

func (c *clientConn) receiveReply(in *bufio.Reader, p prefix) error {
	c.mu.Lock()
	limit, written := -1, c.written
	if w := c.pending[p.id]; w != nil {
		limit = w.attempt.MaxReplyBytes
	}
	c.unanswered--
	c.answered = true
	c.mu.Unlock()
	switch {
	case p.id > written:
		return fmt.Errorf("the server answered call %d, which was not sent", p.id)
	case p.head > maxHead:
		return errHead
	case limit < 0:
		return skip(in, p.head+p.body)
	}
	head, body, err := readParts(in, p, limit)
	if err != nil {
		return err
	}
	reply := &message.Reply{Body: body}
	if err := decodeReply(head, reply); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.pending[p.id]; w != nil { // its caller may have left during the read
		w.reply = reply
		c.complete(p.id, nil)
	}
	return nil
}
