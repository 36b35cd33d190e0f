package httpclient

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dogen/dogen/runtime/internal/callerr"
)

const (
	// shedEvery limits how often a peer's connections are shed on suspicion. If all
	// replicas are down, more handshakes would not help.
	shedEvery = 100 * time.Millisecond

	// retireTime bounds the retiring of an HTTP/2 connection.
	retireTime = time.Second
)

// A peer is one scheme and host, as a pool of connections reaches it.
//
// Behind a TCP load balancer each connection leads to one replica for good. When that
// replica refuses calls or falls silent, retries would follow each other down its
// pooled connections. So a peer sheds them, and the next attempt passes the load
// balancer again. No running request is disturbed.
type peer struct {
	pool   http.RoundTripper
	origin url.URL

	responses atomic.Uint64
	shedding  atomic.Pointer[shedding] // the latest
}

type shedding struct {
	began time.Time
	conn  net.Conn
	done  chan struct{}
}

func newPeer(pool http.RoundTripper, u *url.URL) *peer {
	return &peer{pool: pool, origin: url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/"}}
}

// A trip is one request to a peer.
type trip struct {
	connWatch
	peer      *peer
	responses uint64 // the peer's, when the trip began
}

// begin waits until the peer has shed what it is shedding. The request must have the
// context that it returns.
func (t *trip) begin(ctx context.Context, p *peer) (context.Context, error) {
	if s := p.shedding.Load(); s != nil {
		select {
		case <-s.done:
		case <-ctx.Done():
			return nil, callerr.NotSent(context.Cause(ctx))
		}
	}
	t.peer, t.responses = p, p.responses.Load()
	return t.attach(ctx), nil
}

// answered notes that a response has begun.
func (t *trip) answered() { t.peer.responses.Add(1) }

// failed returns the error of a request that got no response, marked if it was not sent.
func (t *trip) failed(err error) error {
	timeout, _ := errors.AsType[net.Error](err)
	got := t.got.Load()
	// If other requests were answered meanwhile, this one was merely slow.
	if got != nil && got.Conn != nil && timeout != nil && timeout.Timeout() && t.responses == t.peer.responses.Load() {
		// net/http closes an HTTP/1 connection along with its request, so an open one is HTTP/2.
		multiplexed := got.Conn.SetReadDeadline(time.Time{}) == nil
		if multiplexed || got.Reused {
			t.peer.shed(got.Conn, multiplexed, multiplexed)
		}
	}
	return t.mark(err)
}

// refused notes that the replica cannot serve calls. The response's body must have been read.
func (t *trip) refused(response *http.Response) {
	// A new connection that the server closes says nothing of the pool.
	if got := t.got.Load(); got != nil && (got.Reused || !response.Close) {
		t.peer.shed(got.Conn, response.ProtoMajor == 2, response.Close)
	}
}

// shed closes the idle connections, or retires conn if it is HTTP/2. Unless it is sure
// that conn leads nowhere, it keeps to shedEvery.
func (p *peer) shed(conn net.Conn, multiplexed, sure bool) {
	s := &shedding{began: time.Now(), conn: conn, done: make(chan struct{})}
	last := p.shedding.Load()
	if last != nil && (multiplexed && sameConn(last.conn, conn) || !sure && s.began.Sub(last.began) < shedEvery) || !p.shedding.CompareAndSwap(last, s) {
		return
	}
	go func() { // the attempt that found out may be past its deadline
		defer close(s.done)
		if multiplexed {
			p.retire(conn)
		} else {
			closeIdle(p.pool)
		}
	}()
}

func closeIdle(pool http.RoundTripper) { (&http.Client{Transport: pool}).CloseIdleConnections() }

// retire makes an HTTP/2 connection take no more requests, and close after its last.
//
// The only way to ask that of net/http, whatever wraps it, is a request that has Close
// set. HTTP/2 forbids this one's Upgrade header, so net/http marks the connection and
// then drops the request unsent.
func (p *peer) retire(conn net.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), retireTime)
	defer cancel()
	request := &http.Request{Method: http.MethodOptions, URL: new(p.origin), Header: http.Header{"Upgrade": {"none"}}, Close: true}
	request = request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// If conn has left the pool already, the next one is spared.
		GotConn: func(got httptrace.GotConnInfo) { request.Close = sameConn(got.Conn, conn) },
	}))
	if response, err := p.pool.RoundTrip(request); err == nil {
		response.Body.Close()
	}
}

// sameConn is == that does not panic on the type that a user's dialer may return.
func sameConn(a, b net.Conn) bool { return a != nil && reflect.ValueOf(a).Comparable() && a == b }

// peers holds the peers of one pool. A client may meet any number of hosts, so at
// maxPeers it starts afresh.
type peers struct {
	mu     sync.Mutex
	byHost map[[2]string]*peer
}

const maxPeers = 1024

func (ps *peers) get(pool http.RoundTripper, u *url.URL) *peer {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	name := [2]string{u.Scheme, u.Host}
	if ps.byHost[name] == nil {
		if ps.byHost == nil || len(ps.byHost) == maxPeers {
			ps.byHost = map[[2]string]*peer{}
		}
		ps.byHost[name] = newPeer(pool, u)
	}
	return ps.byHost[name]
}
