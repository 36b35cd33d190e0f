package socket

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"time"
)

// A tap lies between a client's WebSocket and its TCP connection, so that a lone
// caller can read its own reply, and no goroutine has to wake it.
//
// When no call is waiting, the connection's reader rests inside [tap.Read] for up to
// [maxUnread]. A lone call that comes in that time takes its place. The caller must be
// able to leave when its context ends, and a WebSocket's read cannot be interrupted
// and resumed. So the caller only peeks at the bytes, which a deadline interrupts
// without harm. It takes them if they are one message that holds just its reply. For
// anything else it wakes the reader, which finds the bytes untouched.
type tap struct {
	io.WriteCloser
	client *clientConn
	base   http.RoundTripper
	socket net.Conn // for its deadline
	wake   chan struct{}

	// These belong to the reader, or to the caller that has taken its place.
	in   *bufio.Reader
	left int // the bytes of the current WebSocket frame that have not been read

	// Guarded by conn.mu.
	resting   bool // the reader rests, and no caller has taken its place
	timerRuns bool // as in [loneCalls]
}

func (t *tap) init(c *clientConn) { t.client, t.wake = c, make(chan struct{}, 1) }

// insertInto returns a client for one handshake, whose connection gets the tap.
func (t *tap) insertInto(client *http.Client) *http.Client {
	tapped := *client
	t.base, tapped.Transport = cmp.Or(client.Transport, http.DefaultTransport), t
	return &tapped
}

// RoundTrip makes the handshake. It leaves out the tap unless the connection is TCP,
// with or without TLS: no other is known to survive a deadline.
func (t *tap) RoundTrip(r *http.Request) (*http.Response, error) {
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { t.socket = got.Conn }}
	response, err := t.base.RoundTrip(r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
	if err != nil || response.StatusCode != http.StatusSwitchingProtocols {
		return response, err
	}
	if secure, ok := t.socket.(*tls.Conn); ok {
		t.socket = secure.NetConn()
	}
	_, isTCP := t.socket.(*net.TCPConn)
	if body, ok := response.Body.(io.ReadWriteCloser); ok && isTCP {
		t.WriteCloser, t.in, response.Body = body, bufio.NewReaderSize(body, 8<<10), t
	}
	return response, nil
}

// Read gives the WebSocket no more than one of its frames at a time. So when it asks
// for the next, nothing that has arrived is left in a buffer above the tap.
func (t *tap) Read(p []byte) (int, error) {
	if t.left == 0 {
		if err := t.rest(); err != nil {
			return 0, err
		}
		header, payload, err := t.peekHeader()
		if err != nil {
			return 0, err
		}
		t.left = header + payload
	}
	n, err := t.in.Read(p[:min(len(p), t.left)])
	t.left -= n
	return n, err
}

// peekHeader returns the sizes of the parts of the next WebSocket frame (RFC 6455,
// section 5.2). A server does not mask its frames, and the WebSocket refuses one that does.
func (t *tap) peekHeader() (header, payload int, err error) {
	b, err := t.in.Peek(2)
	if err != nil {
		return 0, 0, err
	}
	switch payload = int(b[1] & 0x7f); payload {
	case 126:
		if b, err = t.in.Peek(4); err == nil {
			payload = int(binary.BigEndian.Uint16(b[2:]))
		}
		return 4, payload, err
	case 127:
		if b, err = t.in.Peek(10); err == nil {
			payload = int(min(binary.BigEndian.Uint64(b[2:]), math.MaxInt-10))
		}
		return 10, payload, err
	}
	return 2, payload, nil
}

// rest makes the reader wait, if no reply is due.
func (t *tap) rest() error {
	c := t.client
	if !c.betweenFrames || t.in.Buffered() > 0 {
		return nil
	}
	c.mu.Lock()
	resting := t.restIfIdle()
	c.mu.Unlock()
	if !resting {
		return nil
	}
	select {
	case <-t.wake:
		return nil
	case <-c.ended.Done():
		return net.ErrClosed
	}
}

// restIfIdle holds conn.mu.
func (t *tap) restIfIdle() bool {
	c := t.client
	if t.resting = c.answered && c.unanswered == 0 && len(c.pending) == 0; t.resting && !t.timerRuns {
		t.timerRuns = true
		time.AfterFunc(maxUnread, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			t.timerRuns = false
			t.takeForCall(false)
		})
	}
	return t.resting
}

// takeForCall ends the reader's rest. It reports whether the caller has taken the
// reader's place, and must call [tap.readOwnReply]. It holds conn.mu.
func (t *tap) takeForCall(alone bool) bool {
	if !t.resting {
		return false
	}
	if t.resting = false; !alone {
		t.wake <- struct{}{}
	}
	return alone
}

// readOwnReply completes a call, or leaves that to the reader. It returns when ctx ends.
func (t *tap) readOwnReply(ctx context.Context, id uint64) {
	c := t.client
	header, p, ok := t.peekReplyUntil(ctx)
	if ok = ok && p.id == id; ok {
		c.reads.Add(1)
		_, _ = t.in.Discard(header + prefixSize) // all of the message is in the buffer
		if err := c.receiveReply(t.in, p); err != nil {
			c.fail(err)
			return
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !ok || t.in.Buffered() > 0 || !t.restIfIdle() {
		t.wake <- struct{}{}
	}
}

func (t *tap) peekReplyUntil(ctx context.Context) (header int, p prefix, ok bool) {
	if ctx.Done() == nil {
		return t.peekReply()
	}
	// Setting a deadline fails only on a closed connection, whose reads fail anyway.
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = t.socket.SetReadDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	header, p, ok = t.peekReply()
	if !stop() {
		<-interrupted
		_ = t.socket.SetReadDeadline(time.Time{})
	}
	return header, p, ok
}

// peekReply waits for the next WebSocket frame, and reports whether that is a whole
// message with exactly one reply. An error is left for the reader to meet again.
func (t *tap) peekReply() (header int, p prefix, ok bool) {
	const wholeBinaryMessage, masked = 0x82, 0x80
	header, payload, err := t.peekHeader()
	if err != nil || payload < prefixSize || header+payload > t.in.Size() {
		return 0, p, false
	}
	b, err := t.in.Peek(header + payload)
	if err != nil || b[0] != wholeBinaryMessage || b[1]&masked != 0 {
		return 0, p, false
	}
	p = parsePrefix(b[header:])
	return header, p, p.kind == kindReply && prefixSize+p.head+p.body == int64(payload)
}
