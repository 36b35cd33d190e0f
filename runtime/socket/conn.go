package socket

import (
	"bufio"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

const (
	// maxMessage bounds the WebSocket messages that we write. A frame may span several.
	maxMessage = 128 << 10

	maxYields = 4

	defaultPingInterval = 5 * time.Second

	// deadAfter is how many ping intervals may pass with no sign of life.
	deadAfter = 3
)

var errSilent = errors.New("the peer has stopped answering pings")

// An endpoint is the client's or the server's part of a connection.
type endpoint interface {
	// receive consumes the frame that p begins, if its kind is one that this end reads.
	receive(p prefix) (known bool, err error)
	// gather adds frames to a batch that is about to be written, and says whether
	// it has more. It holds conn.mu.
	gather(batch []byte) (_ []byte, more bool)
	// tick is called once in each ping interval.
	tick()
}

// A conn is a stream of frames each way over one WebSocket.
//
// Only one goroutine writes at a time, which is called having the turn. It writes
// all the frames that have queued up in one message. So the more calls there are,
// the fewer system calls each costs.
type conn struct {
	endpoint endpoint
	ws       *websocket.Conn
	in       *bufio.Reader
	wake     chan struct{}  // passes the turn to writeLoop
	loops    sync.WaitGroup // the writing and the reading, whichever goroutine does that

	ended context.Context
	fail  context.CancelCauseFunc // ends the connection; the first cause stands

	added   atomic.Uint64 // counts what was given to write
	reads   atomic.Uint64 // counts reads
	writes  atomic.Uint64 // counts each write's start and its end, so it is odd during one
	unacked atomic.Int64  // bytes read since the last write
	paused  atomic.Bool   // we are not reading, so silence means nothing

	message       io.Reader // the one being read
	betweenFrames bool      // the reader waits for the first byte of a frame
	spare         []byte    // belongs to whoever has the turn

	mu      sync.Mutex
	out     []byte // frames to write
	pingDue bool
	pongDue bool
	more    bool // there is something to write
	writing bool // someone has the turn
}

// init readies c to gather frames. They are written once [conn.run] is called.
func (c *conn) init(e endpoint) {
	c.endpoint, c.wake, c.writing = e, make(chan struct{}, 1), true
	c.ended, c.fail = context.WithCancelCause(context.Background())
}

// run serves the connection until it ends.
func (c *conn) run(ws *websocket.Conn, pingInterval time.Duration) {
	ws.SetReadLimit(-1) // frames have limits of their own, and no message is held whole
	c.ws, c.in = ws, bufio.NewReaderSize(c, 8<<10)
	c.wake <- struct{}{}
	c.loops.Go(c.writeLoop)
	c.loops.Add(1)
	go c.read()
	c.keepAlive(pingInterval)
	_ = ws.CloseNow() // a closing handshake would wait for a peer that may be dead
	c.loops.Wait()
}

// Read joins the WebSocket's messages into one stream.
func (c *conn) Read(p []byte) (n int, err error) {
	for n == 0 {
		if c.message == nil {
			var format websocket.MessageType
			if format, c.message, err = c.ws.Reader(context.Background()); err != nil {
				return 0, err
			}
			if format != websocket.MessageBinary {
				return 0, errors.New("the peer sent a text message")
			}
		}
		if n, err = c.message.Read(p); errors.Is(err, io.EOF) {
			c.message = nil
		} else if err != nil {
			return 0, err // bytes that come with an error have not been unmasked
		}
	}
	c.reads.Add(1)
	// The peer's ping may be stuck behind all that it is sending us.
	if c.unacked.Add(int64(n)) >= maxMessage {
		c.unacked.Store(0)
		c.requestFrame(&c.pongDue)
	}
	return n, nil
}

// read reads frames until the connection ends, or another goroutine takes over.
func (c *conn) read() {
	if err := c.readLoop(); !errors.Is(err, errRelieved) {
		c.fail(err)
		c.loops.Done()
	}
}

func (c *conn) readLoop() error {
	for {
		c.betweenFrames = true
		_, err := c.in.Peek(1)
		if c.betweenFrames = false; err != nil {
			return err
		}
		p, err := readPrefix(c.in)
		if err != nil {
			return err
		}
		known, err := c.endpoint.receive(p)
		if !known {
			if p.kind == kindPing {
				c.requestFrame(&c.pongDue)
			}
			err = skip(c.in, p.head+p.body)
		}
		if err != nil {
			return err
		}
	}
}

// requestFrame asks for a ping or a pong to be written. They are flags, so they
// cannot pile up.
func (c *conn) requestFrame(frame *bool) {
	c.mu.Lock()
	*frame = true
	c.unlockAndWrite(false)
}

// unlockAndWrite releases c.mu, and sees to it that what has gathered is written.
// If here is set it may write on this goroutine, which saves waking another.
func (c *conn) unlockAndWrite(here bool) {
	c.more = true
	c.added.Add(1)
	switch {
	case c.writing:
		c.mu.Unlock()
	case here:
		c.writing = true
		c.writeBatch()
		if c.writing = c.more; c.writing { // others' frames are not this goroutine's job
			c.wake <- struct{}{}
		}
		c.mu.Unlock()
	default:
		c.writing = true
		c.mu.Unlock()
		c.wake <- struct{}{}
	}
}

func (c *conn) writeLoop() {
	for {
		select {
		case <-c.wake:
		case <-c.ended.Done():
			return
		}
		for more := true; more; {
			c.lockWhenQuiet()
			c.writeBatch()
			more, c.writing = c.more, c.more
			c.mu.Unlock()
		}
	}
}

// lockWhenQuiet yields for as long as other goroutines keep adding frames, up to
// a point, and then locks c.mu. A yield costs far less than another write.
func (c *conn) lockWhenQuiet() {
	for yields, seen := 1, c.added.Load(); ; yields++ {
		runtime.Gosched()
		added := c.added.Load()
		if added == seen || yields == maxYields {
			break
		}
		seen = added
	}
	c.mu.Lock()
}

// writeBatch writes what has gathered. It has the turn, and holds c.mu except
// while it writes.
func (c *conn) writeBatch() {
	if c.more = false; c.ended.Err() != nil {
		return
	}
	batch := c.out
	if c.pingDue {
		batch = appendPrefix(batch, kindPing, 0)
	}
	if c.pongDue {
		batch = appendPrefix(batch, kindPong, 0)
	}
	c.out, c.pingDue, c.pongDue = c.spare[:0], false, false
	batch, c.more = c.endpoint.gather(batch)
	c.mu.Unlock()
	defer c.mu.Lock()
	c.unacked.Store(0)
	for message := range slices.Chunk(batch, maxMessage) {
		c.writes.Add(1)
		err := c.ws.Write(context.Background(), websocket.MessageBinary, message)
		c.writes.Add(1)
		if err != nil {
			c.fail(err)
			break
		}
	}
	if c.spare = batch; cap(batch) > 8*maxMessage {
		c.spare = nil
	}
}

// keepAlive pings a silent peer and gives up on a dead one. It returns when the
// connection ends. The pings are frames, since a proxy may answer WebSocket's
// own on behalf of a server that is gone.
func (c *conn) keepAlive(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var reads streak
	for {
		select {
		case <-ticker.C:
		case <-c.ended.Done():
			return
		}
		c.endpoint.tick() // before the ping, which would make an idle connection look busy
		switch silent := reads.observe(c.reads.Load(), !c.paused.Load()); {
		case silent >= deadAfter:
			c.fail(errSilent)
		case silent > 0:
			c.freeBuffers()
			c.requestFrame(&c.pingDue)
		}
	}
}

// freeBuffers frees the buffers of an idle connection.
func (c *conn) freeBuffers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.writing {
		c.out, c.spare = nil, nil
	}
}

// A streak counts the ticks in a row at which a counter has stood still.
type streak struct {
	last  uint64
	ticks int
}

func (s *streak) observe(counter uint64, counts bool) int {
	if s.ticks++; counter != s.last || !counts {
		s.last, s.ticks = counter, 0
	}
	return s.ticks
}
